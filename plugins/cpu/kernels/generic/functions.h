/* Elementary functions on vectors. The polynomials are minimax fits, constant term first. */
#ifndef QRT_CPU_FUNCTIONS_H
#define QRT_CPU_FUNCTIONS_H

#include <math.h>

#define POLYNOMIAL(x, terms) polynomial(x, terms, sizeof(terms) / sizeof(float))

INLINE floats polynomial(floats x, const float *terms, size_t count)
{
    floats y = splat(terms[count - 1]);
    UNROLLED
    for (size_t i = 2; i <= count; i++)
        y = mul_add(y, x, splat(terms[count - i]));
    return y;
}

/* 2^t for t from -125 to 126: to a relative 2e-7, or 1e-4 if `rough`. */
INLINE floats power_of_two(floats t, bool rough)
{
    static const float fine[] = {1.0F,          0.693151312F,   0.240164449F,
                                 0.0557999155F, 0.00901702699F, 0.00186713163F};
    static const float coarse[] = {1.0F, 0.695116812F, 0.227644882F, 0.077067141F};
    const floats f = fraction_of(t);
    return times_whole_power(rough ? POLYNOMIAL(f, coarse) : POLYNOMIAL(f, fine), t);
}

/* e^x for x <= 0. Results below 2^least become 0, to avoid slow denormal arithmetic. */
INLINE floats exp_negative(floats x, float least)
{
    const floats t = x * (float)M_LOG2E;
    return choose(t < least, splat(0), power_of_two(t, false));
}

#define LEAST_NORMAL_POWER (-125.0F)

/* Softmax weights below 2^-64 are negligible, and their products could be denormal. */
#define LEAST_WEIGHT_POWER (-64.0F)

INLINE floats with_sign_of(floats x, floats magnitude)
{
    return (floats)(((ints)x & INT32_MIN) | (ints)magnitude);
}

INLINE floats sigmoid(floats x)
{
    const floats e = exp_negative(-absolute(x), LEAST_NORMAL_POWER);
    return choose(x < 0, e, splat(1)) / (1 + e);
}

/* Below this, tanh and erf are x times a polynomial in x^2, which keeps their relative error. */
#define NEAR_ZERO 0.5F

INLINE floats hyperbolic_tangent(floats x)
{
    static const float terms[] = {1.0F, -0.333331484F, 0.133259872F, -0.0530529467F, 0.0172569816F};
    const floats e = exp_negative(-2 * absolute(x), LEAST_NORMAL_POWER);
    return choose(absolute(x) < NEAR_ZERO, x * POLYNOMIAL(x * x, terms),
                  with_sign_of(x, (1 - e) / (1 + e)));
}

/* Past this many standard deviations, the normal distribution's tail is below 1e-9. */
#define TAIL_END 6.0F

/* The probability that a standard normal variable exceeds t, for t from 0 to TAIL_END. */
INLINE floats normal_tail(floats t, bool rough)
{
    static const float fine[] = {-1.0F,         -1.15112184F,     -0.459041521F, -0.0530276599F,
                                 0.0078235013F, -0.000689340821F, 2.3861595e-05F};
    static const float coarse[] = {-1.0F, -1.15039816F, -0.4628641F, -0.0472070329F, 0.0044733716F};
    return power_of_two(rough ? POLYNOMIAL(t, coarse) : POLYNOMIAL(t, fine), rough);
}

INLINE floats error_function(floats x)
{
    static const float terms[] = {1.12837917F, -0.376126093F, 0.11282838F, -0.0267581559F,
                                  0.00471992817F};
    const floats tail = normal_tail(minimum(splat(TAIL_END), absolute(x) * (float)M_SQRT2), false);
    return choose(absolute(x) < NEAR_ZERO, x * POLYNOMIAL(x * x, terms),
                  with_sign_of(x, 1 - 2 * tail));
}

#ifdef TABLE_ENTRIES
/* max(x, 0) plus a function of |x|, which is a parabola around each multiple of
 * 1 / pieces_per_unit, and 0 from the last one on. */
INLINE floats piecewise(floats x, const float terms[][TABLE_ENTRIES], float pieces_per_unit)
{
    const floats t = minimum(absolute(x), splat((TABLE_ENTRIES - 1) / pieces_per_unit));
    /* Adding 2^23 leaves the nearest integer in the low bits. */
    const ints piece = (ints)mul_add(t, splat(pieces_per_unit), splat(0x1p23F));
    const floats slope = mul_add(look_up(terms[2], piece), t, look_up(terms[1], piece));
    return mul_add(slope, t, look_up(terms[0], piece)) + maximum(splat(0), x);
}

/* GELU to within 2e-5, with a third of the multiplications. */
INLINE floats piecewise_gelu(floats x)
{
    static const _Alignas(CACHE_LINE) float terms[][TABLE_ENTRIES] = {
        {0,
         -8.962568e-05F,
         -0.001623572F,
         -0.00795911F,
         -0.02337184F,
         -0.05151823F,
         -0.09401431F,
         -0.1495612F,
         -0.2138655F,
         -0.2803563F,
         -0.3414694F,
         -0.3901331F,
         -0.4210675F,
         -0.4316079F,
         -0.4219184F,
         -0.3946365F,
         -0.354117F,
         -0.3055049F,
         -0.2538578F,
         -0.2034777F,
         -0.1575248F,
         -0.117912F,
         -0.08541797F,
         -0.05993409F,
         -0.04076039F,
         -0.02688506F,
         -0.01720796F,
         -0.01069309F,
         -0.006453865F,
         -0.003784836F,
         -0.002157422F,
         0},
        {-0.4999798F,  -0.4981759F,  -0.4853433F,   -0.4527778F,
         -0.3958013F,  -0.3146406F,  -0.2142307F,   -0.1030734F,
         0.008524302F, 0.1103967F,   0.194221F,     0.2546581F,
         0.2897884F,   0.300876F,    0.2916329F,    0.2672256F,
         0.2332646F,   0.1949657F,   0.156587F,     0.1211649F,
         0.09050739F,  0.06536573F,  0.04569959F,   0.03096051F,
         0.02034227F,  0.01297148F,  0.008032226F,  0.004832363F,
         0.002825864F, 0.001606858F, 0.0008887604F, 0},
        {0.3983184F,     0.3893038F,     0.3622504F,     0.3202687F,
         0.267524F,      0.208957F,      0.149604F,      0.09396616F,
         0.04552992F,    0.006498378F,   -0.02225196F,   -0.04102009F,
         -0.05099529F,   -0.05391109F,   -0.05170673F,   -0.04624729F,
         -0.03913068F,   -0.03158669F,   -0.02445643F,   -0.01822979F,
         -0.01311622F,   -0.009126758F,  -0.006151024F,  -0.004019782F,
         -0.002549654F,  -0.001570752F,  -0.000940477F,  -0.0005475521F,
         -0.0003101181F, -0.0001709279F, -9.171083e-05F, 0}};
    return piecewise(x, terms, 6.5F);
}

/* SiLU to within 1.1e-4. */
INLINE floats piecewise_silu(floats x)
{
    /* clang-format off */
    static const _Alignas(CACHE_LINE) float terms[][TABLE_ENTRIES] = {
        {0, -0.00103413F, -0.01659977F, -0.06897351F, -0.1644976F, -0.2860432F, -0.4054753F,
         -0.4992163F, -0.5555758F, -0.5739666F, -0.5606456F, -0.52453F, -0.4744264F, -0.4176657F,
         -0.359693F, -0.3041724F, -0.2533067F, -0.2082027F, -0.1692027F, -0.1361522F, -0.1086021F,
         -0.08595282F, -0.06755148F, -0.05275372F, -0.04096034F, -0.03163593F, -0.02431592F,
         -0.01860621F, -0.01417838F, -0.0107628F, -0.008140827F, 0},
        {-0.4999776F, -0.4915181F, -0.438664F, -0.3292342F, -0.1856788F, -0.04322728F, 0.07145233F,
         0.1477004F, 0.1875095F, 0.1990781F, 0.1918231F, 0.1738082F, 0.1509421F, 0.1270924F,
         0.10453F, 0.08440884F, 0.06716258F, 0.05279622F, 0.04108381F, 0.03169472F, 0.02426969F,
         0.01846337F, 0.01396555F, 0.0105094F, 0.00787222F, 0.005872296F, 0.00436389F, 0.003231736F,
         0.002385707F, 0.001756003F, 0.001289007F, 0},
        {0.2492936F, 0.2318995F, 0.1866636F, 0.1293159F, 0.07529045F, 0.0335101F, 0.005962947F,
         -0.009548923F, -0.01658073F, -0.01839998F, -0.01741216F, -0.01516524F, -0.01255595F,
         -0.01005032F, -0.007854809F, -0.006031607F, -0.004569625F, -0.003425558F, -0.002546136F,
         -0.001879277F, -0.001378969F, -0.001006827F, -0.0007319659F, -0.0005301535F,
         -0.0003827198F, -0.000275479F, -0.0001977686F, -0.0001416445F, -0.0001012306F,
         -7.220641e-05F, -5.141188e-05F, 0}};
    /* clang-format on */
    return piecewise(x, terms, 2.625F);
}
#endif

/* The absolute error is at most 3e-7, or 3e-5 if `rough`. */
INLINE floats gelu(floats x, bool rough)
{
#ifdef TABLE_ENTRIES
    if (rough)
        return piecewise_gelu(x);
#endif
    const floats t = minimum(absolute(x), splat(TAIL_END));
    return mul_add(-t, normal_tail(t, rough), maximum(splat(0), x));
}

/* (1 + tanh(u)) / 2 is sigmoid(2 u). */
INLINE floats gelu_tanh(floats x)
{
    const float linear = (float)(M_2_SQRTPI * M_SQRT2), cubic = 0.044715F * linear;
    return x * sigmoid(x * mul_add(x * x, splat(cubic), splat(linear)));
}

/* Propagates NaN. */
INLINE floats clamp(floats x, float low, float high)
{
    return minimum(splat(high), maximum(splat(low), x));
}

/* Unlike `maximum` and `minimum`, these keep a NaN on either side. */
INLINE floats greater_or_nan(floats a, floats b)
{
    return choose(b <= INFINITY, maximum(b, a), b);
}

INLINE floats lesser_or_nan(floats a, floats b)
{
    return choose(b <= INFINITY, minimum(b, a), b);
}

/* Below this, e^-x would overflow, and SiLU is 0 to within 2e-36. */
#define SILU_START (-87.0F)

/* If `rough`, the error is at most 1.1e-4. */
INLINE floats silu(floats x, bool rough)
{
#ifdef TABLE_ENTRIES
    if (rough)
        return piecewise_silu(x);
#endif
    const floats held = maximum(splat(SILU_START), x);
    const floats t = maximum(splat(LEAST_NORMAL_POWER), held * (float)-M_LOG2E);
    return held / (1 + power_of_two(t, rough));
}

/* Computes e^x as the square of e^(x / 2), so that it overflows and underflows at the right x. */
INLINE floats exponential(floats x)
{
    const floats t = clamp(x * (float)(M_LOG2E / 2), LEAST_NORMAL_POWER, -LEAST_NORMAL_POWER);
    const floats root = power_of_two(t, false);
    return choose(x <= INFINITY, root * root, x);
}

/* log(1 + e) is 2 atanh(e / (2 + e)), whose series falls ninefold with each term. */
INLINE floats softplus(floats x)
{
    static const float terms[] = {2, 2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9, 2.0F / 11, 2.0F / 13};
    const floats e = exp_negative(-absolute(x), LEAST_NORMAL_POWER), z = e / (2 + e);
    return mul_add(z, POLYNOMIAL(z * z, terms), maximum(splat(0), x));
}

/* Rounds half to even. Every float of magnitude 2^23 or more is already an integer. */
INLINE floats round_half_even(floats x)
{
    const floats size = absolute(x);
    return choose(size < 0x1p23F, with_sign_of(x, size + 0x1p23F - 0x1p23F), x);
}

INLINE floats apply_unary(unary_op op, floats x)
{
    switch (op) {
    case UNARY_RELU:
        return maximum(splat(0), x);
    case UNARY_GELU:
        return gelu(x, false);
    case UNARY_GELU_ROUGH:
        return gelu(x, true);
    case UNARY_GELU_TANH:
        return gelu_tanh(x);
    case UNARY_TANH:
        return hyperbolic_tangent(x);
    case UNARY_SILU:
        return silu(x, false);
    case UNARY_SIGMOID:
        return sigmoid(x);
    case UNARY_ERF:
        return error_function(x);
    case UNARY_SQRT:
        return square_root(x);
    case UNARY_HARD_SWISH:
        return x * clamp(mul_add(x, splat(1.0F / 6), splat(0.5F)), 0, 1);
    case UNARY_EXP:
        return exponential(x);
    case UNARY_SOFTPLUS:
        return softplus(x);
    case UNARY_ABS:
        return absolute(x);
    case UNARY_RECIPROCAL:
        return 1 / x;
    default:
        return x;
    }
}

#endif
