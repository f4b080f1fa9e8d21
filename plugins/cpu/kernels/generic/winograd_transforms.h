/* The three transforms of kernels/winograd.h along one axis. They interpolate at the points 0, a,
 * -a, b, -b and infinity. Vectors of any element type are passed as `ints`. */
#ifndef QRT_CPU_WINOGRAD_TRANSFORMS_H
#define QRT_CPU_WINOGRAD_TRANSFORMS_H

#include "kernels/winograd.h"

typedef uint16_t halves __attribute__((vector_size(sizeof(ints))));
typedef int16_t signed_halves __attribute__((vector_size(sizeof(ints))));

typedef enum term_type { TERM_FLOAT, TERM_INT16, TERM_INT32 } term_type;

typedef struct interpolation {
    float a, b;
    float filter_factor; /* on every filter term, to make them whole */
    float deferred;      /* the part of that factor which the last term gets only in the sums */
} interpolation;

/* Integers need the points 1 and 2. Floats use points that lose fewer bits. */
INLINE interpolation interpolation_for(term_type type)
{
    return type == TERM_FLOAT ? (interpolation){0.625F, 1.5F, 1, 1} : (interpolation){1, 2, 24, 4};
}

INLINE ints times(term_type type, float k, ints x)
{
    if (type == TERM_FLOAT)
        return (ints)(k * (floats)x);
    return type == TERM_INT16 ? (ints)((uint16_t)(int)k * (halves)x)
                              : (ints)((uint32_t)(int)k * (bits)x);
}

/* y + k x, where k is a constant once inlined. Integers wrap around. */
INLINE ints plus(term_type type, ints y, float k, ints x)
{
    if (type == TERM_FLOAT)
        return (ints)(k == 1    ? (floats)y + (floats)x
                      : k == -1 ? (floats)y - (floats)x
                                : mul_add(splat(k), (floats)x, (floats)y));
    const ints product = times(type, k < 0 ? -k : k, x);
    if (type == TERM_INT16)
        return (ints)(k < 0 ? (halves)y - (halves)product : (halves)y + (halves)product);
    return (ints)(k < 0 ? (bits)y - (bits)product : (bits)y + (bits)product);
}

INLINE void input_terms(term_type type, const ints d[TERM_SIDE], ints terms[TERM_SIDE])
{
    const interpolation p = interpolation_for(type);
    const float product = p.a * p.a * p.b * p.b, sum = p.a * p.a + p.b * p.b;
    terms[0] = plus(type, plus(type, d[4], -sum, d[2]), product, d[0]);
    UNROLL (i, 2) {
        const float point = i ? p.b : p.a, other = i ? p.a : p.b;
        const ints even = plus(type, d[4], -other * other, d[2]);
        const ints odd = plus(type, d[3], -other * other, d[1]);
        terms[1 + 2 * i] = plus(type, even, point, odd);
        terms[2 + 2 * i] = plus(type, even, -point, odd);
    }
    terms[5] = plus(type, plus(type, d[5], -sum, d[3]), product, d[1]);
}

INLINE void filter_terms(term_type type, const ints g[FILTER_SIDE], ints terms[TERM_SIDE])
{
    const interpolation p = interpolation_for(type);
    terms[0] = times(type, p.filter_factor / (p.a * p.a * p.b * p.b), g[0]);
    UNROLL (i, 2) {
        const float point = i ? p.b : p.a, other = i ? p.a : p.b, square = point * point;
        const float factor = p.filter_factor / (2 * square * (square - other * other));
        const ints even = times(type, factor, plus(type, g[0], square, g[2]));
        terms[1 + 2 * i] = plus(type, even, factor * point, g[1]);
        terms[2 + 2 * i] = plus(type, even, -factor * point, g[1]);
    }
    terms[5] = times(type, p.filter_factor / p.deferred, g[2]);
}

INLINE void results_of_terms(term_type type, const ints m[TERM_SIDE], ints y[SQUARE_SIDE])
{
    const interpolation p = interpolation_for(type);
    const ints even_a = plus(type, m[1], 1, m[2]), odd_a = plus(type, m[1], -1, m[2]);
    const ints even_b = plus(type, m[3], 1, m[4]), odd_b = plus(type, m[3], -1, m[4]);
    y[0] = plus(type, plus(type, m[0], 1, even_a), 1, even_b);
    y[1] = plus(type, times(type, p.a, odd_a), p.b, odd_b);
    y[2] = plus(type, times(type, p.a * p.a, even_a), p.b * p.b, even_b);
    y[3] = plus(type, plus(type, times(type, p.deferred, m[5]), p.a * p.a * p.a, odd_a),
                p.b * p.b * p.b, odd_b);
}

/* Divides the results of an integer layer by 576. */
INLINE ints without_filter_factors(ints y)
{
    enum { INVERSE_OF_NINE = 0x38E38E39, TWOS = 6 };
    return (ints)((bits)y * INVERSE_OF_NINE) >> TWOS;
}

#endif
