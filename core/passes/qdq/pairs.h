/* A QDQ pair is a QuantizeLinear to bytes and a DequantizeLinear back, with one constant scale. */
#ifndef QRT_PASSES_QDQ_PAIRS_H
#define QRT_PASSES_QDQ_PAIRS_H

#include "core/ops/builder.h"
#include "core/ops/math/quantize.h"

/* If `v` is the output of a QDQ pair on an FP32 tensor, returns that tensor; else NULL. Sets
 * `mapping`, unless it is NULL, with the zero point converted to uint8. */
value *qdq_source(const value *v, byte_mapping *mapping);

/* The output of the QDQ pair that is the only consumer of `v`; or `v` if there is none. */
const value *past_qdq(const value *v, byte_mapping *mapping);

/* Builds a copy of `n` with `x` as its first input. */
value *rebuilt_on(builder *b, const node *n, value *x);

/* Whether `integers` and `scale` are outputs of one DynamicQuantizeLinear. */
bool is_run_scale_of(const value *scale, const value *integers);

/* ---- conv_integer.c ---- */

/* If input `slot` of the Mul `n` is a ConvInteger's sums, and the other is its operands' scales,
 * replaces `n` with a Conv of the dequantized operands. */
bool scale_conv_integer(builder *b, node *n, int slot);

/* ---- conv_pairs.c ---- */

/* Whether every output element of `n` is a copy of an input element. */
bool picks_elements(const node *n);

/* Adds a QDQ pair after such a node, or a layout change, if its inputs are quantized and a Conv
 * reads it. NNCF omits that pair, since the values are already quantized, but the Conv needs it. */
bool repeat_qdq(builder *b, node *n);

/* Rewrites the per-channel QDQ pair that ends at `n` as a pair of scale 1 between two Muls. */
bool unify_channel_scales(builder *b, node *n);

#endif
