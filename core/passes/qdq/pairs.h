/* A rounding is QuantizeLinear to bytes and DequantizeLinear back, with one constant scale. */
#ifndef QRT_PASSES_QDQ_PAIRS_H
#define QRT_PASSES_QDQ_PAIRS_H

#include "core/ops/builder.h"
#include "core/ops/math/quantize.h"

/* If `v` is a rounding of an FP32 tensor, returns that tensor; else NULL. The zero point is given
 * as for uint8. `grid` may be NULL. */
value *qdq_source(const value *v, byte_mapping *grid);

/* The rounding of `v`, if that is its only reader; else `v`. */
const value *past_qdq(const value *v, byte_mapping *grid);

/* A node like `n` with another first input. */
value *rebuilt_on(builder *b, const node *n, value *x);

/* ---- image_rounding.c ---- */

/* Whether each element of the node's results is one of its inputs'. */
bool picks_elements(const node *n);

/* What such a node makes of rounded numbers is rounded too, so NNCF puts no rounding after it. A
 * convolution needs one. */
bool repeat_qdq(builder *b, node *n);

/* A scale for each channel is a rounding in steps of 1 between two products. `n` dequantizes. */
bool unify_channel_scales(builder *b, node *n);

#endif
