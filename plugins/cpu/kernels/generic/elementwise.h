/* Elementwise kernels. Each op gets a loop of its own, with no choice left to make inside it. */
#ifndef QRT_CPU_ELEMENTWISE_H
#define QRT_CPU_ELEMENTWISE_H

#include "kernels/generic/rows.h"
#include "kernels/generic/transcendental.h"

static void apply_affine(const affine *shared, const float *x, size_t count, float *y)
{
    const affine r = *shared; /* a copy, which the stores cannot alias */
    FOR_VECTORS(count, {
        const floats v = (load_some(x + i, n) + r.shift) * r.slope;
        store_first(y + i, n, clamp((r.rounds ? round_half_even(v) : v) + r.offset, r.low, r.high));
    });
}

INLINE floats one_if(ints mask)
{
    return (floats)(mask & (ints)splat(1));
}

INLINE floats round_down(floats x)
{
    const floats nearest = round_half_even(x);
    return nearest - one_if(nearest > x);
}

/* ---- One operand ---- */

INLINE floats apply_function(unary_op op, floats x)
{
    switch (op) {
    case UNARY_LOG:
        return natural_log(x);
    case UNARY_SIN:
        return sine(x, false);
    case UNARY_COS:
        return sine(x, true);
    case UNARY_TAN:
        return sine(x, false) / sine(x, true);
    case UNARY_ATAN:
        return arc_tangent(x);
    case UNARY_FLOOR:
        return round_down(x);
    case UNARY_CEIL:
        return -round_down(-x);
    case UNARY_SIGN:
        return choose(absolute(x) > 0, with_sign_of(x, splat(1)), x);
    case UNARY_SQUARE:
        return x * x;
    case UNARY_CUBE:
        return x * x * x;
    case UNARY_IS_NAN:
        return one_if(~(x <= INFINITY));
    case UNARY_IS_ZERO:
        return one_if(x == 0);
    case UNARY_IS_NOT_ZERO:
        return one_if(x != 0);
    default:
        return apply_unary(op, x);
    }
}

INLINE void map_unary(unary_op op, const float *x, size_t count, float *y)
{
    FOR_VECTORS(count, store_first(y + i, n, apply_function(op, load_some(x + i, n))));
}

static void unary_in_range(unary_op op, const float *x, size_t count, float *y)
{
#define CASE(name)                                                                                 \
    case UNARY_##name:                                                                             \
        map_unary(UNARY_##name, x, count, y);                                                      \
        break;
    switch (op) {
        /* clang-format off */
        CASE(NONE) CASE(RELU) CASE(GELU) CASE(GELU_TANH) CASE(TANH) CASE(SILU) CASE(SIGMOID)
        CASE(ERF) CASE(SQRT) CASE(HARD_SWISH) CASE(ABS) CASE(RECIPROCAL) CASE(EXP) CASE(SOFTPLUS)
        CASE(GELU_ROUGH) CASE(LOG) CASE(SIN) CASE(COS) CASE(TAN) CASE(ATAN) CASE(FLOOR) CASE(CEIL)
        CASE(SIGN) CASE(SQUARE) CASE(CUBE) CASE(IS_NAN) CASE(IS_ZERO) CASE(IS_NOT_ZERO)
        /* clang-format on */
    }
#undef CASE
}

/* Only the angles above GREATEST_ANGLE go to libm, so no result depends on its neighbours. */
static void unary(unary_op op, const float *x, size_t count, float *y)
{
    const bool periodic = op == UNARY_SIN || op == UNARY_COS || op == UNARY_TAN;
    const interval all = periodic ? range_of(x, count) : (interval){0};
    if (all.low >= -GREATEST_ANGLE && all.high <= GREATEST_ANGLE) {
        unary_in_range(op, x, count, y);
        return;
    }
    FOR_VECTORS(count, {
        const floats angles = load_some(x + i, n);
        unary_in_range(op, x + i, n, y + i);
        for (size_t lane = 0; lane < n; lane++)
            if (fabsf(angles[lane]) > GREATEST_ANGLE)
                y[i + lane] = (op == UNARY_SIN   ? sinf
                               : op == UNARY_COS ? cosf
                                                 : tanf)(angles[lane]);
    });
}

/* ---- Two operands ---- */

static floats remainders(floats a, floats b, bool follows_divisor)
{
    for (size_t i = 0; i < LANES; i++) {
        const float rest = fmodf(a[i], b[i]);
        a[i] = follows_divisor && rest != 0 && (rest < 0) != (b[i] < 0) ? rest + b[i] : rest;
    }
    return a;
}

INLINE floats apply_binary(binary_op op, floats a, floats b)
{
    switch (op) {
    case BINARY_ADD:
        return a + b;
    case BINARY_SUB:
        return a - b;
    case BINARY_MUL:
        return a * b;
    case BINARY_DIV:
        return a / b;
    case BINARY_MIN:
        return lesser_or_nan(a, b);
    case BINARY_MAX:
        return greater_or_nan(a, b);
    case BINARY_PRELU:
        return choose(a < 0, a * b, a);
    case BINARY_POW:
        return power(a, b);
    case BINARY_EQUAL:
        return one_if(a == b);
    case BINARY_LESS:
        return one_if(a < b);
    case BINARY_LESS_OR_EQUAL:
        return one_if(a <= b);
    case BINARY_GREATER:
        return one_if(a > b);
    case BINARY_GREATER_OR_EQUAL:
        return one_if(a >= b);
    default:
        return remainders(a, b, op == BINARY_MOD);
    }
}

INLINE void map_binary(binary_op op, const float *a, size_t a_stride, const float *b,
                       size_t b_stride, size_t count, float *y)
{
    FOR_VECTORS(count, {
        const floats left = load_some(a + i * a_stride, n), right = load_some(b + i * b_stride, n);
        store_first(y + i, n, apply_binary(op, left, right));
    });
}

static void binary(binary_op op, const float *a, size_t a_stride, const float *b, size_t b_stride,
                   size_t count, float *y)
{
    float spare[2][LANES];
    a = whole_vector(a, a_stride, spare[0]);
    b = whole_vector(b, b_stride, spare[1]);
#define CASE(name)                                                                                 \
    case BINARY_##name:                                                                            \
        map_binary(BINARY_##name, a, a_stride, b, b_stride, count, y);                             \
        break;
    switch (op) {
        /* clang-format off */
        CASE(ADD) CASE(SUB) CASE(MUL) CASE(DIV) CASE(MIN) CASE(MAX) CASE(PRELU) CASE(POW)
        CASE(EQUAL) CASE(LESS) CASE(LESS_OR_EQUAL) CASE(GREATER) CASE(GREATER_OR_EQUAL) CASE(MOD)
        CASE(FMOD)
        /* clang-format on */
    }
#undef CASE
}

#endif
