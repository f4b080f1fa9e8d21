/* A rounding is QuantizeLinear to bytes and DequantizeLinear back, with one constant scale. */
#ifndef QRT_PASSES_ROUNDING_H
#define QRT_PASSES_ROUNDING_H

#include "core/ops/quantize.h"

/* If `v` is a rounding of an FP32 tensor, returns that tensor; else NULL. The zero point is given
 * as for uint8. `grid` may be NULL. */
value *rounded_source(const value *v, byte_mapping *grid);

/* The rounding of `v`, if that is its only reader; else `v`. */
const value *past_rounding(const value *v, byte_mapping *grid);

#endif
