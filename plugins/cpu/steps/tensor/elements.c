#include "steps/tensor/elements.h"

#include <math.h>

/* Sets each of the `count` elements of y, as `type`, to an expression of its index `i`. */
#define FILL(type, ...)                                                                            \
    do {                                                                                           \
        for (size_t i = 0; i < count; i++)                                                         \
            ((type *)y)[i] = (type)(__VA_ARGS__);                                                  \
    } while (0)

/* ---- FP16 ----
 * A half's bits, moved to their places in a float, give its value over 2^112. */

enum { HALF_SHIFT = 13, HALF_INFINITY = 0x7C00, HALF_SIGN = 0x8000 };

typedef union float_bits {
    float real;
    uint32_t bits;
} float_bits;

static inline float from_half(uint32_t half)
{
    const uint32_t size = half & (HALF_SIGN - 1);
    /* A subnormal half goes through an integer, since arithmetic on subnormal floats is slow. */
    const float_bits small = {(float)(int32_t)size * 0x1p-24F};
    const uint32_t normal = (size << HALF_SHIFT) + ((size >= HALF_INFINITY ? 224U : 112U) << 23);
    const uint32_t is_small = -(uint32_t)(size < 0x400);
    return (float_bits){.bits = (small.bits & is_small) | (normal & ~is_small) |
                                (half & HALF_SIGN) << 16}
        .real;
}

/* Rounds half to even. */
static inline uint32_t to_half(float x)
{
    const uint32_t bits = (float_bits){x}.bits, size = bits & INT32_MAX;
    /* Adding 0.5 leaves a small number's multiple of 2^-24 in the low bits. */
    const uint32_t small = (float_bits){fabsf(x) + 0.5F}.bits - (float_bits){0.5F}.bits;
    const uint32_t normal = (size - (112U << 23) + 0xFFF + (size >> HALF_SHIFT & 1)) >> HALF_SHIFT;
    const uint32_t large = size > 0x7F800000 ? HALF_INFINITY | 0x200 : HALF_INFINITY;
    const uint32_t is_small = -(uint32_t)(size < (113U << 23));
    return (small & is_small) | ((normal < HALF_INFINITY ? normal : large) & ~is_small) |
           (bits >> 16 & HALF_SIGN);
}

/* ---- Conversions ---- */

void load_register(qrt_type type, const void *restrict x, size_t count, void *restrict y)
{
    if (type == QRT_I32)
        FILL(int64_t, ((const int32_t *)x)[i]);
    else if (type == QRT_F16)
        FILL(float, from_half(((const uint16_t *)x)[i]));
    else if (type == QRT_F64)
        FILL(float, ((const double *)x)[i]);
    else if (type == QRT_I8)
        FILL(float, ((const int8_t *)x)[i]);
    else
        FILL(float, ((const uint8_t *)x)[i]);
}

void store_register(qrt_type type, const void *restrict x, size_t count, void *restrict y)
{
    if (type == QRT_I32)
        FILL(int32_t, ((const int64_t *)x)[i]);
    else if (type == QRT_F16)
        FILL(uint16_t, to_half(((const float *)x)[i]));
    else if (type == QRT_F64)
        FILL(double, ((const float *)x)[i]);
    else
        FILL(uint8_t, (int32_t)((const float *)x)[i]);
}

/* NaN becomes 0. */
static int64_t truncate_between(float x, int64_t least, int64_t greatest)
{
    return x >= (float)greatest ? greatest : x > (float)least ? (int64_t)x : isnan(x) ? 0 : least;
}

static void cast_floats(qrt_type from, qrt_type to, const float *restrict x, size_t count,
                        void *restrict y)
{
    const int64_t least = to == QRT_I8 ? INT8_MIN : 0;
    if (to == QRT_I64)
        FILL(int64_t, truncate_between(x[i], INT64_MIN, INT64_MAX));
    else if (to == QRT_I32)
        FILL(int64_t, truncate_between(x[i], INT32_MIN, INT32_MAX));
    else if (to == QRT_BOOL)
        FILL(float, x[i] != 0);
    else if (to == QRT_F16)
        FILL(float, from_half(to_half(x[i])));
    else if (to == QRT_F32 || to == QRT_F64)
        FILL(float, x[i]);
    else if (from == QRT_F32)
        FILL(float, truncate_between(x[i], least, least + UINT8_MAX));
    else
        FILL(float, (((int32_t)x[i] - least) & UINT8_MAX) + least);
}

static void cast_integers(qrt_type to, const int64_t *restrict x, size_t count, void *restrict y)
{
    if (to == QRT_I64 || to == QRT_I32)
        FILL(int64_t, to == QRT_I32 ? (int32_t)x[i] : x[i]);
    else if (to == QRT_BOOL)
        FILL(float, x[i] != 0);
    else if (to == QRT_F32)
        FILL(float, x[i]);
    else
        FILL(float, to == QRT_I8 ? (int8_t)x[i] : (uint8_t)x[i]);
}

void cast_register(qrt_type from, qrt_type to, const void *restrict x, size_t count,
                   void *restrict y)
{
    if (from == QRT_I64 || from == QRT_I32)
        cast_integers(to, x, count, y);
    else
        cast_floats(from, to, x, count, y);
}

/* ---- Arithmetic ---- */

static uint64_t integer_power(int64_t base, int64_t exponent)
{
    /* The result is a fraction, which truncates to 0, unless the base is 1 or -1. */
    uint64_t result = exponent >= 0 || base == 1 || base == -1, factor = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, factor *= factor)
        result *= bits & 1 ? factor : 1;
    return result;
}

static int64_t divide(binary_op op, int64_t a, int64_t b)
{
    if (b == -1) /* the only divisor that can overflow */
        return op == BINARY_DIV ? (int64_t) - (uint64_t)a : 0;
    if (op == BINARY_DIV)
        return a / b;
    const int64_t rest = a % b;
    return op == BINARY_MOD && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

#define A (a[i * a_stride])
#define B (b[i * b_stride])

static void compare(binary_op op, const int64_t *a, size_t a_stride, const int64_t *b,
                    size_t b_stride, size_t count, void *y)
{
    const bool less = op == BINARY_LESS || op == BINARY_LESS_OR_EQUAL;
    const bool greater = op == BINARY_GREATER || op == BINARY_GREATER_OR_EQUAL;
    const float by_order[] = {less, op != BINARY_LESS && op != BINARY_GREATER, greater};
    FILL(float, by_order[(A >= B) + (A > B)]);
}

bool integer_binary(binary_op op, const int64_t *a, size_t a_stride, const int64_t *b,
                    size_t b_stride, size_t count, void *y)
{
    if (op == BINARY_DIV || op == BINARY_MOD || op == BINARY_FMOD) {
        for (size_t i = 0; i < count; i++)
            if (B == 0)
                return false;
        FILL(int64_t, divide(op, A, B));
    } else if (op == BINARY_ADD || op == BINARY_SUB) {
        FILL(int64_t, op == BINARY_ADD ? (uint64_t)A + (uint64_t)B : (uint64_t)A - (uint64_t)B);
    } else if (op == BINARY_MUL || op == BINARY_PRELU) {
        FILL(int64_t, (uint64_t)A * (op == BINARY_MUL || A < 0 ? (uint64_t)B : 1));
    } else if (op == BINARY_MIN || op == BINARY_MAX) {
        FILL(int64_t, (A < B) == (op == BINARY_MIN) ? A : B);
    } else if (op == BINARY_POW) {
        FILL(int64_t, integer_power(A, B));
    } else {
        compare(op, a, a_stride, b, b_stride, count, y);
    }
    return true;
}

void integer_unary(unary_op op, const int64_t *x, size_t count, int64_t *y)
{
    if (op == UNARY_SIGN)
        FILL(int64_t, (x[i] > 0) - (x[i] < 0));
    else if (op == UNARY_RELU)
        FILL(int64_t, x[i] < 0 ? 0 : x[i]);
    else
        FILL(int64_t, op == UNARY_ABS && x[i] > 0 ? (uint64_t)x[i] : -(uint64_t)x[i]);
}

void select_integers(const void *const x[3], const size_t strides[3], size_t count, int64_t *y)
{
    const float *condition = x[0];
    const int64_t *a = x[1], *b = x[2];
    const size_t stride = strides[0], a_stride = strides[1], b_stride = strides[2];
    FILL(int64_t, condition[i * stride] != 0 ? A : B);
}

void wrap_to_int32(int64_t *x, size_t count)
{
    for (size_t i = 0; i < count; i++)
        x[i] = (int32_t)x[i];
}
