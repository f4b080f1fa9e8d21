#include "kernels/tensors.h"
#include "kernels/windows.h"
#include "tests/plugins/cpu/fenced.h"

#include <float.h>

enum { LONGEST_ROW = 83 }; /* past every loop's tail */

static double from_libm(unary_op op, double x)
{
    switch (op) {
    case UNARY_RELU:
        return fmax(x, 0);
    case UNARY_GELU:
        return x * erfc(-x / sqrt(2)) / 2;
    case UNARY_GELU_TANH:
        return x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2;
    case UNARY_TANH:
        return tanh(x);
    case UNARY_SILU:
        return x / (1 + exp(-x));
    case UNARY_SIGMOID:
        return 1 / (1 + exp(-x));
    case UNARY_ERF:
        return erf(x);
    case UNARY_SQRT:
        return sqrt(x);
    default:
        return x;
    }
}

static void functions_agree_with_libm_at_every_magnitude(void **state)
{
    (void)state;
    enum { COUNT = 4001 };
    static const float ranges[] = {1e-20F, 1e-3F, 1, 8, 200, 1e30F};
    FOR_EACH_SET (k) {
        for (unary_op op = UNARY_NONE; op <= UNARY_SQRT; op++) {
            for (size_t r = 0; r < sizeof ranges / sizeof *ranges; r++) {
                const float *x = fenced_floats(COUNT, op == UNARY_SQRT ? 0 : -ranges[r], ranges[r]);
                float *y = fenced(COUNT * sizeof *y);
                k->unary(op, x, COUNT, y);
                for (size_t i = 0; i < COUNT; i++) {
                    const double expected = from_libm(op, x[i]);
                    assert_near(y[i], expected, 5e-7 * (fabs(expected) + fminf(ranges[r], 1)));
                }
            }
        }
    }
}

static void the_rough_silu_of_a_conv_keeps_to_its_bound(void **state)
{
    (void)state;
    enum { ROWS = 101, COUNT = ROWS * STRIP_COLUMNS };
    static const float ranges[] = {1e-3F, 2, 14, 1e30F}, zeros[STRIP_COLUMNS];
    FOR_EACH_SET (k) {
        for (size_t r = 0; r < sizeof ranges / sizeof *ranges; r++) {
            const float *x = fenced_floats(COUNT, -ranges[r], ranges[r]);
            float *y = fenced(COUNT * sizeof *y);
            const window_epilogue e = {.bias = zeros,
                                       .activation = UNARY_SILU,
                                       .rough = true,
                                       .slope = 1,
                                       .sink = {.width = STRIP_COLUMNS, .values = y}};
            k->windows->finish(&e, (const int32_t *)x, 0, ROWS, 0, STRIP_COLUMNS);
            for (size_t i = 0; i < COUNT; i++)
                assert_near(y[i], from_libm(UNARY_SILU, x[i]),
                            1.1e-4 * fminf(ranges[r], 1) + 1e-7 * fmaxf(x[i], 0));
        }
    }
}

static void functions_pass_nan_on(void **state)
{
    (void)state;
    FOR_EACH_SET (k) {
        for (unary_op op = UNARY_NONE; op <= UNARY_SQRT; op++) {
            float y;
            k->unary(op, &(float){NAN}, 1, &y);
            assert_true(isnan(y));
        }
    }
}

/* Numbers of every magnitude and both signs, after the ones that functions treat specially. */
static float *awkward_floats(size_t count)
{
    static const float special[] = {
        0, 1, 2, 3, 0.5F, 1e-42F, FLT_MIN, 0x1p23F, 0x1p20F, (float)M_PI, FLT_MAX, INFINITY, NAN};
    float *x = fenced(count * sizeof *x);
    for (size_t i = 0; i < count; i++) {
        const float size =
            test_uniform(0, 1) * exp2f(test_uniform(-1, 1) * (i % 3 ? 11 * (i % 3) : 120));
        x[i] =
            (i / 2 < sizeof special / sizeof *special ? special[i / 2] : size) * (i % 2 ? -1 : 1);
    }
    return x;
}

static void assert_as_libm(float got, double exact, double relative)
{
    const float expected = (float)exact;
    assert_int_equal(isnan(got) != 0, isnan(expected) != 0);
    if (isfinite(expected))
        assert_near(got, exact, relative * fabs(exact) + FLT_TRUE_MIN);
    if (isinf(expected) || exact == 0)
        assert_memory_equal(&got, &expected, sizeof got);
}

static void logarithms_angles_and_rounding_agree_with_libm_everywhere(void **state)
{
    (void)state;
    enum { COUNT = 20001 };
    static const struct {
        unary_op op;
        double (*exact)(double x);
        double relative;
    } functions[] = {{UNARY_LOG, log, 3e-7}, {UNARY_SIN, sin, 3e-7},   {UNARY_COS, cos, 3e-7},
                     {UNARY_TAN, tan, 5e-7}, {UNARY_ATAN, atan, 3e-7}, {UNARY_FLOOR, floor, 0},
                     {UNARY_CEIL, ceil, 0}};
    const float *x = awkward_floats(COUNT);
    float *y = fenced(COUNT * sizeof *y);
    FOR_EACH_SET (k) {
        for (size_t f = 0; f < sizeof functions / sizeof *functions; f++) {
            k->unary(functions[f].op, x, COUNT, y);
            for (size_t i = 0; i < COUNT; i++)
                assert_as_libm(y[i], functions[f].exact(x[i]), functions[f].relative);
        }
    }
}

static void powers_agree_with_libm_and_are_exact_where_they_can_be(void **state)
{
    (void)state;
    enum { COUNT = 201 };
    const float *x = awkward_floats(COUNT);
    float *y = fenced(COUNT * sizeof *y);
    FOR_EACH_SET (k) {
        for (size_t e = 0; e < COUNT; e++) {
            k->binary(BINARY_POW, x, 1, x + e, 0, COUNT, y);
            for (size_t i = 0; i < COUNT; i++) {
                const double exact = pow((double)x[i], (double)x[e]);
                assert_as_libm(y[i], exact, (float)exact == exact ? 0 : FLT_EPSILON);
            }
        }
    }
}

static void a_nan_is_the_maximum_and_minimum_wherever_it_is(void **state)
{
    (void)state;
    FOR_EACH_SET (k) {
        for (size_t at = 0; at < LONGEST_ROW; at++) {
            float *x = fenced_floats(LONGEST_ROW, -1, 1), totals[2] = {0};
            x[at] = NAN;
            const fold_op op = at % 2 ? FOLD_MAX : FOLD_MIN;
            k->tensors->fold_rows(op, (matrix){x, 1, LONGEST_ROW, LONGEST_ROW}, &totals[0]);
            k->tensors->fold_columns(op, (matrix){x, LONGEST_ROW, 1, 1}, &totals[1]);
            assert_true(isnan(totals[0]) && isnan(totals[1]));
        }
    }
}

static void a_large_mean_costs_the_variance_few_digits(void **state)
{
    (void)state;
    enum { COUNT = 5002 };
    float *x = fenced(COUNT * sizeof *x), means[2], squares[2];
    for (size_t i = 0; i < COUNT; i++)
        x[i] = i % 2 ? 10001 : 9999;
    FOR_EACH_SET (k) {
        k->tensors->row_moments(x, COUNT, &means[0], &squares[0]);
        k->tensors->column_moments((matrix){x, COUNT, 1, 1}, &means[1], &squares[1]);
        for (size_t i = 0; i < 2; i++) {
            assert_near(means[i], 10000, 1e-3);
            assert_near(squares[i] / COUNT, 1, 1e-4);
        }
    }
}

static void arithmetic_is_exact_with_either_side_repeated(void **state)
{
    (void)state;
    FOR_EACH_SET (k) {
        for (size_t count = 1; count <= LONGEST_ROW; count++) {
            const size_t a_stride = test_random(2), b_stride = test_random(2);
            const float *a = fenced_floats(a_stride ? count : 1, -9, 9);
            const float *b = fenced_floats(b_stride ? count : 1, 1, 9);
            float *y = fenced(count * sizeof *y);
            for (binary_op op = BINARY_ADD; op <= BINARY_DIV; op++) {
                k->binary(op, a, a_stride, b, b_stride, count, y);
                for (size_t i = 0; i < count; i++) {
                    const float p = a[i * a_stride], q = b[i * b_stride];
                    const float expected[] = {p + q, p - q, p * q, p / q};
                    assert_true(y[i] == expected[op]);
                }
            }
        }
    }
}

static void layer_norm_keeps_its_accuracy_far_from_zero(void **state)
{
    (void)state;
    FOR_EACH_SET (k) {
        for (size_t width = 1; width <= LONGEST_ROW; width++) {
            const float *x = fenced_floats(width, 95, 105);
            const norm n = {width, fenced_floats(width + STRIP_COLUMNS, -2, 2),
                            fenced_floats(width + STRIP_COLUMNS, -2, 2), .epsilon = 0.5F};
            float *y = fenced(width * sizeof *y);
            k->normalize(&n, x, y);
            double mean = 0, variance = 0;
            for (size_t i = 0; i < width; i++)
                mean += x[i] / (double)width;
            for (size_t i = 0; i < width; i++)
                variance += pow(x[i] - mean, 2) / (double)width;
            for (size_t i = 0; i < width; i++)
                assert_near(y[i], (x[i] - mean) / sqrt(variance + 0.5) * n.gamma[i] + n.beta[i],
                            5e-5);
        }
    }
}

static void softmax_agrees_with_libm_and_makes_no_denormals(void **state)
{
    (void)state;
    FOR_EACH_SET (k) {
        for (size_t width = 2; width <= LONGEST_ROW; width++) {
            float *x = fenced_floats(width, 500, 510), *y = fenced(width * sizeof *y);
            const size_t masked = test_random((uint32_t)width);
            x[masked] = (float[]){410, -FLT_MAX, -INFINITY}[width % 3];
            k->softmax(x, width, y);
            double sum = 0;
            for (size_t i = 0; i < width; i++)
                sum += exp(x[i] - 500.0);
            for (size_t i = 0; i < width; i++)
                assert_near(y[i], exp(x[i] - 500.0) / sum, 3e-7);
            assert_true(y[masked] == 0);
        }
    }
}

static int code_at(const kernel_set *k, const uint8_t *quantized, size_t index)
{
    return k->tiles->quantized_bytes == 1 ? quantized[index] : ((const int16_t *)quantized)[index];
}

static void quantizing_rounds_half_to_even_and_saturates(void **state)
{
    (void)state;
    static const float inputs[] = {0.25F, 0.75F, 1.25F, -0.25F, -0.75F, -2, 126, 1e30F, -1e30F};
    static const int expected[] = {3, 5, 5, 3, 1, 0, 255, 255, 0};
    enum { CASES = sizeof expected / sizeof *expected };
    const quantizer q = {fenced_floats(LONGEST_ROW + STRIP_COLUMNS, 2, 2), .zero_point = 3};
    FOR_EACH_SET (k) {
        for (size_t count = 1; count <= LONGEST_ROW; count++) {
            float *x = fenced(count * sizeof *x);
            uint8_t *quantized = fenced(count * k->tiles->quantized_bytes);
            for (size_t i = 0; i < count; i++)
                x[i] = inputs[i % CASES];
            k->quantize(&q, x, count, quantized);
            for (size_t i = 0; i < count; i++)
                assert_int_equal(code_at(k, quantized, i), expected[i % CASES]);
        }
    }
}

static void a_row_of_its_own_scale_spans_the_signed_range(void **state)
{
    (void)state;
    float *multipliers = fenced_floats(3 + STRIP_COLUMNS, 1, 1);
    multipliers[1] = -2;
    const quantizer q = {multipliers, SIGNED_QUANTIZED_OFFSET, true, CACHE_LINE};
    FOR_EACH_SET (k) {
        uint8_t *quantized = fenced(q.stride);
        k->quantize(&q, (float[]){20, 127, -7}, 3, quantized);
        float scale;
        memcpy(&scale, quantized + q.stride - sizeof scale, sizeof scale);
        assert_true(scale == 2);
        assert_int_equal(code_at(k, quantized, 0), 128 + 10);
        assert_int_equal(code_at(k, quantized, 1), 128 - 127);
        assert_int_equal(code_at(k, quantized, 2), 128 - 4);
    }
}

static void check_epilogue(const kernel_set *k, size_t width, unary_op activation)
{
    enum { ROWS = 2 };
    int32_t sums[ROWS * STRIP_COLUMNS], offsets[STRIP_COLUMNS];
    for (size_t i = 0; i < ROWS * STRIP_COLUMNS; i++) {
        /* Too large for a float to hold, unless the offset is taken off first. */
        offsets[i % STRIP_COLUMNS] = 2000000000;
        sums[i] = 2000000000 + (int32_t)test_random(201) - 100;
    }
    const size_t stride = width * k->tiles->quantized_bytes;
    const epilogue e = {.offsets = offsets,
                        .scales = fenced_floats(STRIP_COLUMNS, 0.01F, 0.05F),
                        .bias = fenced_floats(STRIP_COLUMNS, -1, 1),
                        .activation = activation,
                        .residual = fenced_floats(ROWS * width, -1, 1),
                        .sink = {width,
                                 fenced(ROWS * width * sizeof(float)),
                                 fenced(ROWS * stride),
                                 {fenced_floats(STRIP_COLUMNS, -50, 50), 101, false, stride}}};
    k->finish(&e, sums, 0, ROWS, 0);
    for (size_t i = 0; i < ROWS * width; i++) {
        const size_t c = i % width;
        const int32_t sum = sums[i / width * STRIP_COLUMNS + c] - offsets[c];
        const float y = e.sink.values[i];
        assert_near(y, from_libm(activation, sum * e.scales[c] + e.bias[c]) + e.residual[i], 2e-6);
        const float q = nearbyintf(y * e.sink.quantizer.multipliers[c]) + 101;
        assert_int_equal(code_at(k, e.sink.quantized, i), (int)fminf(fmaxf(q, 0), QUANTIZED_MAX));
    }
}

static void the_epilogue_writes_floats_and_quantized_values_of_every_width(void **state)
{
    (void)state;
    FOR_EACH_SET (k)
        for (size_t width = 1; width <= STRIP_COLUMNS; width++)
            for (unary_op activation = UNARY_NONE; activation <= UNARY_GELU; activation++)
                check_epilogue(k, width, activation);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(functions_agree_with_libm_at_every_magnitude),
        TEST(the_rough_silu_of_a_conv_keeps_to_its_bound),
        TEST(functions_pass_nan_on),
        TEST(logarithms_angles_and_rounding_agree_with_libm_everywhere),
        TEST(powers_agree_with_libm_and_are_exact_where_they_can_be),
        TEST(a_nan_is_the_maximum_and_minimum_wherever_it_is),
        TEST(a_large_mean_costs_the_variance_few_digits),
        TEST(arithmetic_is_exact_with_either_side_repeated),
        TEST(layer_norm_keeps_its_accuracy_far_from_zero),
        TEST(softmax_agrees_with_libm_and_makes_no_denormals),
        TEST(quantizing_rounds_half_to_even_and_saturates),
        TEST(a_row_of_its_own_scale_spans_the_signed_range),
        TEST(the_epilogue_writes_floats_and_quantized_values_of_every_width),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
