/* Stores blocks of a few vectors of results, as FP32 or requantized. */
#ifndef QRT_CPU_RESULT_BLOCK_H
#define QRT_CPU_RESULT_BLOCK_H

#include "kernels/generic/emit.h"

/* Up to GROUP vectors, in consecutive rows. */
typedef struct result_block {
    size_t count;
    size_t across; /* the vectors in each row */
    size_t row, column;
    size_t lanes; /* lanes in use in each vector */
} result_block;

INLINE size_t row_in(result_block b, size_t g)
{
    return b.row + g / b.across;
}

INLINE size_t column_in(result_block b, size_t g)
{
    return b.column + g % b.across * LANES;
}

INLINE void store_rounded(const sink *to, result_block b, const ints *rounded)
{
    const quantizer *q = &to->quantizer;
    uint8_t *quantized = to->quantized + b.row * q->stride + b.column * QUANTIZED_BYTES;
    if (b.across == GROUP) {
        store_integer_group(quantized, rounded, q->zero_point);
    } else if (b.count == GROUP && b.lanes == LANES) {
        uint8_t packed[GROUP_LANES * QUANTIZED_BYTES];
        const size_t bytes = b.across * LANES * QUANTIZED_BYTES;
        store_integer_group(packed, rounded, q->zero_point);
        UNROLL (r, GROUP / b.across)
            memcpy(quantized + r * q->stride, packed + r * bytes, bytes);
    } else {
        UNROLL (g, b.count)
            store_integers(quantized + g / b.across * q->stride +
                               g % b.across * LANES * QUANTIZED_BYTES,
                           b.lanes, rounded[g] + q->zero_point);
    }
}

/* With `in_output_units`, the sink is quantized only, and `v` is already scaled and capped. */
INLINE void store_block(const sink *to, bool in_output_units, result_block b, const floats *v)
{
    if (!in_output_units && to->values) {
        UNROLL (g, b.count)
            store_first(to->values + row_in(b, g) * to->width + column_in(b, g), b.lanes, v[g]);
    }
    if (!in_output_units && !to->quantized)
        return;
    const quantizer *q = &to->quantizer;
    ints rounded[GROUP];
    UNROLL (g, b.count) {
        rounded[g] = in_output_units ? round_to_ints(v[g])
                                     : round_scaled(v[g] * load(q->multipliers + column_in(b, g)),
                                                    q->zero_point);
    }
    store_rounded(to, b, rounded);
}

#endif
