/* The elementary functions that no epilogue needs: logarithms, powers and trigonometry. Each
 * reduces its argument to a short range, where a Taylor series converges past FP32's precision. */
#ifndef QRT_CPU_TRANSCENDENTAL_H
#define QRT_CPU_TRANSCENDENTAL_H

#include "kernels/generic/functions.h"

#include <float.h>

/* These take two registers each. Use only arithmetic on them: GCC compares them lane by lane. */
typedef double doubles __attribute__((vector_size(LANES * sizeof(double))));
typedef uint64_t long_bits __attribute__((vector_size(LANES * sizeof(double))));

#define TO_DOUBLES(v) __builtin_convertvector(v, doubles)

/* Adding this rounds a double to an integer, which is then in the low bits of the sum. */
#define ROUNDING_SHIFTER 0x1.8p52

/* Returns m, from sqrt(1/2) to sqrt(2), where the finite and positive x is m * 2^exponent. */
INLINE floats split_exponent(floats x, floats *exponent)
{
    const ints denormal = x < FLT_MIN;
    const bits normal = (bits)choose(denormal, x * 0x1p23F, x);
    const ints whole = (ints)(normal - (bits)splat((float)M_SQRT1_2)) >> MANTISSA_BITS;
    *exponent = to_floats(whole - (denormal & MANTISSA_BITS));
    return (floats)(normal - ((bits)whole << MANTISSA_BITS));
}

/* log(m) is 2 atanh(s), with s = (m - 1) / (m + 1). */
INLINE floats natural_log(floats x)
{
    static const float terms[] = {2, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9};
    floats exponent;
    const floats m = split_exponent(x, &exponent), s = (m - 1) / (m + 1);
    const floats y = mul_add(exponent, splat((float)M_LN2), s * POLYNOMIAL(s * s, terms));
    const floats otherwise = choose(x == 0, splat(-INFINITY), choose(x < 0, splat(NAN), x));
    return choose((x > 0) & (x < INFINITY), y, otherwise);
}

/* (m * 2^exponent)^y, for a result from 2^-1000 to 2^1000. In double precision, so that a power
 * that FP32 can hold comes out exact. */
INLINE floats positive_power(floats m, floats exponent, floats y)
{
    enum { LAST_LOG_TERM = 15, LAST_EXP_TERM = 10, DOUBLE_MANTISSA_BITS = 52 };
    const doubles s = (TO_DOUBLES(m) - 1) / (TO_DOUBLES(m) + 1), square = s * s;
    doubles series = square * (1.0 / LAST_LOG_TERM);
    UNROLL (i, LAST_LOG_TERM / 2 - 1)
        series = (series + 1.0 / (double)(LAST_LOG_TERM - 2 - 2 * i)) * square;
    const doubles t = (TO_DOUBLES(exponent) + s * (series + 1) * (2 * M_LOG2E)) * TO_DOUBLES(y);
    const doubles shifted = t + ROUNDING_SHIFTER, r = (t - (shifted - ROUNDING_SHIFTER)) * M_LN2;
    doubles e = r * (1.0 / LAST_EXP_TERM) + 1;
    UNROLL (i, LAST_EXP_TERM - 1)
        e = e * (r * (1.0 / (double)(LAST_EXP_TERM - 1 - i))) + 1;
    const long_bits scaled = (long_bits)e + ((long_bits)shifted << DOUBLE_MANTISSA_BITS);
    return __builtin_convertvector((doubles)scaled, floats);
}

/* C's pow, with its results for zeros, infinities, NaN and negative bases. */
INLINE floats power(floats x, floats y)
{
    const float beyond_floats = 120; /* e^120 overflows, and e^-120 underflows */
    const floats size = absolute(x), t = y * natural_log(size);
    const ints in_range = absolute(t) < beyond_floats;
    floats exponent;
    const floats m = split_exponent(size, &exponent);
    const floats limit = choose(t > 0, splat(INFINITY), choose(t < 0, splat(0), t));
    floats z = choose(in_range, positive_power(m, exponent, choose(in_range, y, splat(0))), limit);
    z = choose((y == 0) | (x == 1) | ((size == 1) & (absolute(y) == INFINITY)), splat(1), z);
    const ints whole = round_half_even(y) == y, even = round_half_even(y * 0.5F) == y * 0.5F;
    z = choose(whole & ~even, with_sign_of(x, z), z);
    return choose((x < 0) & (x > -INFINITY) & ~whole, splat(NAN), z);
}

/* a * b + c, without rounding the product. */
INLINE floats exact_mul_add(floats a, float b, floats c)
{
    if (FUSED_MUL_ADD)
        return mul_add(a, splat(b), c);
    return __builtin_convertvector(TO_DOUBLES(a) * (double)b + TO_DOUBLES(c), floats);
}

#define GREATEST_ANGLE 0x1p20F

/* sin(x), or cos(x), for |x| up to GREATEST_ANGLE. Half turns are subtracted with pi in three
 * parts, so a result near 0 keeps its relative accuracy. */
INLINE floats sine(floats x, bool cosine)
{
    static const float terms[] = {-1.0F / 6,     1.0F / 120,       -1.0F / 5040,
                                  1.0F / 362880, -1.0F / 39916800, 1.0F / 6227020800.0F};
    static const float pi[] = {0x1.921FB6p1F, -0x1.777A5Cp-24F, -0x1.EE59DAp-49F};
    const float shifter = 0x1.8p23F; /* leaves the nearest integer in the low bits of a sum */
    const floats shifted = mul_add(x, splat((float)M_1_PI), splat(cosine ? 0.5F : 0)) + shifter;
    const floats taken = shifted - shifter - (cosine ? 0.5F : 0);
    floats r = x;
    UNROLL (i, 3)
        r = exact_mul_add(taken, -pi[i], r);
    const floats square = r * r, y = mul_add(r * square, POLYNOMIAL(square, terms), r);
    const floats held = cosine ? clamp(y, -1, 1) : choose(x == 0, x, clamp(y, -1, 1));
    return (floats)((bits)held ^ ((bits)shifted << 31));
}

/* atan(x) is pi / 4 + atan((x - 1) / (x + 1)), and also pi / 2 + atan(-1 / x). */
INLINE floats arc_tangent(floats x)
{
    static const float terms[] = {1,          -1.0F / 3, 1.0F / 5,   -1.0F / 7, 1.0F / 9,
                                  -1.0F / 11, 1.0F / 13, -1.0F / 15, 1.0F / 17};
    const floats size = absolute(x);
    const ints middle = size > (float)(M_SQRT2 - 1), far = size > (float)(M_SQRT2 + 1);
    const floats t = choose(far, splat(-1), choose(middle, size - 1, size)) /
                     choose(far, size, choose(middle, size + 1, splat(1)));
    const floats start =
        choose(far, splat((float)M_PI_2), choose(middle, splat((float)M_PI_4), splat(0)));
    return with_sign_of(x, mul_add(t, POLYNOMIAL(t * t, terms), start));
}

#endif
