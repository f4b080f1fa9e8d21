/* Reads QuantizeLinear and DequantizeLinear around a product as annotations of the same meaning. */
#ifndef QRT_PASSES_ANNOTATIONS_H
#define QRT_PASSES_ANNOTATIONS_H

#include "core/graph/graph.h"

/* If `*weight` is a dequantized integer matrix whose scale varies by output at most, moves it to
 * the integers and returns their annotation. Otherwise returns NULL. `*transposed`, which is
 * Linear's attribute, changes if the integers were transposed on their way. */
const qrt_quant *take_weight_annotation(graph *g, value **weight, bool *transposed);

/* If `*x` is a tensor that was scaled by channel or not, quantized and dequantized, moves it to
 * that tensor and returns its annotation. Otherwise returns NULL. */
const qrt_quant *take_activation_annotation(graph *g, value **x);

#endif
