/* Quantizes rows of floats to int16. */
#ifndef QRT_CPU_KERNELS_GENERIC_INT16_H
#define QRT_CPU_KERNELS_GENERIC_INT16_H

#include "kernels/generic/head_scratch.h"

/* Quantizes PAIR_LANES elements of a row, from `first` on. Elements past `count` become zero. */
INLINE ints quantize_int16(const float *row, size_t count, size_t first, float multiplier)
{
    const bool whole = first + PAIR_LANES <= count;
    const size_t middle = smaller(first + LANES, count);
    const floats low = whole ? load(row + first) : load_some(row + first, middle - first);
    const floats high = whole ? load(row + first + LANES) : load_some(row + middle, count - middle);
    return pack_int16(round_to_ints(low * multiplier), round_to_ints(high * multiplier));
}

/* A row with a NaN or an infinity gets a non-finite scale. The row is divided by its peak before
 * squaring, so that the sum of squares can neither overflow nor underflow to zero. */
static float to_int16(const float *x, size_t count, void *to)
{
    const interval range = range_of(x, count);
    const float peak = (range.high > -range.low ? range.high : -range.low) + LEAST_RANGE;
    const float inverse = 1 / peak;
    floats squares = splat(0);
    FOR_VECTORS(count, {
        const floats v = load_some(x + i, n) * inverse;
        squares = mul_add(v, v, squares);
    });
    const float scale = peak * (sqrtf(sum_of_lanes(squares) + 0x1p-10F) / INT16_NORM);
    for (size_t first = 0; first < count; first += PAIR_LANES)
        store_ints((int16_t *)to + first, quantize_int16(x, count, first, 1 / scale));
    return scale;
}

#endif
