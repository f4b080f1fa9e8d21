/* What the generic kernels need beyond lanes.h, in plain C. Every vector.h has these functions,
 * and their contracts are given here. A `count` is at most LANES. */
#ifndef QRT_CPU_PORTABLE_VECTOR_H
#define QRT_CPU_PORTABLE_VECTOR_H

#include <math.h>

/* Whether int16 products are quicker than float ones. */
#define FAST_WORDS false

/* a * b + c, in one rounding where the instruction set has it. */
INLINE floats mul_add(floats a, floats b, floats c)
{
    return a * b + c;
}

/* Both give `b` if either is NaN. */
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

/* To nearest, ties to even, for magnitudes below 2^22. */
INLINE ints round_to_ints(floats v)
{
    const floats shifter = splat(0x1.8p23F);
    return (ints)((bits)(v + shifter) - (bits)shifter);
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

/* The lanes from `count` on are those of `rest`. */
INLINE floats load_first(const float *from, size_t count, floats rest)
{
    memcpy(&rest, from, count * sizeof(float));
    return rest;
}

INLINE void store_first(float *to, size_t count, floats v)
{
    memcpy(to, &v, count * sizeof(float));
}

/* Stores `count` codes of CODE_BYTES each, raising those below 0 to 0; none is above CODE_MAX. */
INLINE void store_codes(uint8_t *to, size_t count, ints v)
{
    v &= v > 0;
    const int16_t codes[LANES] = {v[0], v[1], v[2], v[3]};
    memcpy(to, codes, count * CODE_BYTES);
}

/* Stores the lanes of `first` and then of `second`, which all fit int16. */
INLINE void store_words(int16_t *to, ints first, ints second)
{
    for (size_t i = 0; i < LANES; i++) {
        to[i] = (int16_t)first[i];
        to[LANES + i] = (int16_t)second[i];
    }
}

INLINE void transpose(floats rows[LANES])
{
    floats columns[LANES];
    for (size_t i = 0; i < LANES; i++)
        columns[i] = (floats){rows[0][i], rows[1][i], rows[2][i], rows[3][i]};
    memcpy(rows, columns, sizeof columns);
}

#endif
