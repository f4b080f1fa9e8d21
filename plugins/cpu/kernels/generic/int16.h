/* Rows of floats into int16. */
#ifndef QRT_CPU_KERNELS_GENERIC_INT16_H
#define QRT_CPU_KERNELS_GENERIC_INT16_H

#include "kernels/generic/head_space.h"

/* The PAIR_LANES elements of a row from `first` on, with zeros past its end. */
INLINE ints narrow(const float *row, size_t count, size_t first, float multiplier)
{
    const bool whole = first + PAIR_LANES <= count;
    const size_t middle = smaller(first + LANES, count);
    const floats low = whole ? load(row + first) : load_some(row + first, middle - first);
    const floats high = whole ? load(row + first + LANES) : load_some(row + middle, count - middle);
    return pack_int16(round_to_ints(low * multiplier), round_to_ints(high * multiplier));
}

/* A row that is not finite gets a scale that is not. Squares are summed of numbers up to 1, which
 * can neither overflow nor all vanish. */
static float to_int16(const float *x, size_t count, void *words)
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
        store_ints((int16_t *)words + first, narrow(x, count, first, 1 / scale));
    return scale;
}

#endif
