/* Reads QuantizeLinear and DequantizeLinear around a product as annotations of the same meaning. */
#ifndef QRT_PASSES_QDQ_ANNOTATIONS_H
#define QRT_PASSES_QDQ_ANNOTATIONS_H

#include "core/graph/graph.h"

/* If `*weight` is a dequantized integer matrix whose scale varies by output at most, moves it to
 * the integers and returns their annotation. Otherwise returns NULL. `*transposed`, which is
 * Linear's attribute, changes if the integers were transposed on their way. */
const qrt_quant *take_weight_annotation(graph *g, value **weight, bool *transposed);

/* The same for a Conv's weights, whose outputs are along axis 0. */
const qrt_quant *take_filter_annotation(graph *g, value **weight);

/* Whether two annotations of activations have one type, scale and zero point. */
bool same_mapping(const qrt_quant *a, const qrt_quant *b);

/* As take_activation_annotation, but it takes no pre-scale. */
const qrt_quant *take_plain_annotation(graph *g, value **x);

/* If `*x` is a tensor that was scaled by channel or not, quantized and dequantized, moves it to
 * that tensor and returns its annotation. Otherwise returns NULL. */
const qrt_quant *take_activation_annotation(graph *g, value **x);

/* The last step of that: moves `*x` past a product with a vector of factors, if there is one, and
 * returns `quant` with that pre-scale. Layers that quantize one tensor alike get one pointer. */
const qrt_quant *take_pre_scale(graph *g, value **x, qrt_quant quant);

/* The Mul that gave each channel of `image` a constant factor, or NULL. `image` is its result, or
 * that made channels-last. The factors are the Mul's second input. */
const node *channel_scaling_of(const value *image);

/* The annotation of an integer matrix, or NULL unless `scales` and `zeros`, which may be NULL, are
 * constants with one element or one for each index of `output_axis`. */
const qrt_quant *weight_annotation(graph *g, const value *integers, const value *scales,
                                   const value *zeros, int output_axis);

#endif
