/* Converts the QuantizeLinear and DequantizeLinear nodes around a product to annotations. */
#ifndef QRT_PASSES_QDQ_ANNOTATIONS_H
#define QRT_PASSES_QDQ_ANNOTATIONS_H

#include "core/graph/graph.h"

/* If `*weight` is a dequantized integer matrix, with one scale or one for each output channel, sets
 * it to the integers and returns their annotation. Otherwise returns NULL. Flips `*transposed`,
 * Linear's attribute, if the integers passed through a Transpose. */
const qrt_quant *take_weight_annotation(graph *g, value **weight, bool *transposed);

/* The same for a Conv's weights, whose outputs are along axis 0. */
const qrt_quant *take_filter_annotation(graph *g, value **weight);

/* Whether two annotations of activations have one type, scale and zero point. */
bool same_mapping(const qrt_quant *a, const qrt_quant *b);

/* As take_activation_annotation, but only for fixed parameters, and without a pre-scale. */
const qrt_quant *take_plain_annotation(graph *g, value **x);

/* As take_activation_annotation, but only for the parameters of a DynamicQuantizeLinear. */
const qrt_quant *take_run_annotation(value **x);

/* If `*x` is the output of a QDQ pair, with or without a per-channel Mul before the pair, sets it
 * to the tensor before them and returns the annotation. Otherwise returns NULL. */
const qrt_quant *take_activation_annotation(graph *g, value **x);

/* If `*x` is a Mul by per-channel factors, sets it to the other operand and adds the factors to
 * `quant` as its pre-scale. Layers that quantize one tensor identically get the same pointer. */
const qrt_quant *take_pre_scale(graph *g, value **x, qrt_quant quant);

/* The Mul by constant per-channel factors that produces `v`, directly or through a Transpose to
 * channels-last; or NULL. The factors are the Mul's second input. */
const node *channel_scaling_of(const value *v);

/* The annotation of an integer matrix. Returns NULL unless `scales` and the optional `zeros` are
 * constants with one element, or one for each index of `output_axis`. */
const qrt_quant *weight_annotation(graph *g, const value *integers, const value *scales,
                                   const value *zeros, int output_axis);

#endif
