/* What the generic kernels need beyond lanes.h, in plain C. Every vector.h has these functions,
 * and their contracts are given here. A `count` is at most LANES. */
#ifndef QRT_CPU_PORTABLE_VECTOR_H
#define QRT_CPU_PORTABLE_VECTOR_H

#include <math.h>

/* Whether int16 products are quicker than float ones. */
#define FAST_INT16 false

/* Whether mul_add rounds only once. */
#define FUSED_MUL_ADD false

/* a * b + c. */
INLINE floats mul_add(floats a, floats b, floats c)
{
    return a * b + c;
}

/* maximum and minimum return `b` if either operand is NaN. */
INLINE floats maximum(floats a, floats b)
{
    return choose(a > b, a, b);
}

INLINE floats minimum(floats a, floats b)
{
    return choose(a < b, a, b);
}

INLINE floats square_root(floats v)
{
    return (floats){sqrtf(v[0]), sqrtf(v[1]), sqrtf(v[2]), sqrtf(v[3])};
}

/* Rounds half to even, for |v| < 2^22. NaN or a lower value gives some very negative integer. */
INLINE ints round_to_ints(floats v)
{
    const floats shifter = splat(0x1.8p23F);
    return (ints)(maximum(v, splat(-0x1p22F)) + shifter) - (ints)shifter;
}

/* Splits t, from -125 to 126, so that 2^t = times_whole_power(2^fraction_of(t), t). The fraction is
 * from 0 to 1. */
INLINE floats fraction_of(floats t)
{
    return t - to_floats(round_to_ints(t - 0.5F));
}

INLINE floats times_whole_power(floats x, floats t)
{
    return x * (floats)((bits)splat(1) + ((bits)round_to_ints(t - 0.5F) << MANTISSA_BITS));
}

INLINE ints maximum_ints(ints a, ints b)
{
    return (ints)choose(a > b, (floats)a, (floats)b);
}

INLINE float sum_of_lanes(floats v)
{
    return (v[0] + v[2]) + (v[1] + v[3]);
}

INLINE float max_of_lanes(floats v)
{
    const floats pairs = maximum(v, (floats){v[2], v[3], v[0], v[1]});
    return pairs[0] > pairs[1] ? pairs[0] : pairs[1];
}

/* Loads `count` floats. The remaining lanes come from `rest`. */
INLINE floats load_first(const float *from, size_t count, floats rest)
{
    memcpy(&rest, from, count * sizeof(float));
    return rest;
}

INLINE void store_first(float *to, size_t count, floats v)
{
    memcpy(to, &v, count * sizeof(float));
}

/* Stores `count` quantized values of QUANTIZED_BYTES each. Negative lanes are stored as 0, and no
 * lane may exceed QUANTIZED_MAX. */
INLINE void store_integers(uint8_t *to, size_t count, ints v)
{
    v &= v > 0;
    const int16_t quantized[LANES] = {v[0], v[1], v[2], v[3]};
    memcpy(to, quantized, count * QUANTIZED_BYTES);
}

/* Like store_integers for GROUP whole vectors, after adding the zero point. */
INLINE void store_integer_group(uint8_t *to, const ints v[GROUP], int32_t zero_point)
{
    for (size_t g = 0; g < GROUP; g++)
        store_integers(to + g * LANES * QUANTIZED_BYTES, LANES, v[g] + zero_point);
}

/* Narrows the lanes of `first` and then of `second` to int16. Every lane must fit. */
INLINE ints pack_int16(ints first, ints second)
{
    const int16_t narrowed[] = {first[0],  first[1],  first[2],  first[3],
                                second[0], second[1], second[2], second[3]};
    return load_ints(narrowed);
}

INLINE void transpose(floats rows[LANES])
{
    floats columns[LANES];
    for (size_t i = 0; i < LANES; i++)
        columns[i] = (floats){rows[0][i], rows[1][i], rows[2][i], rows[3][i]};
    memcpy(rows, columns, sizeof columns);
}

#endif
