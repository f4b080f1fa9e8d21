#include "core/base/tensor.h"
#include "tests/support/test.h"

#include <math.h>

static uint16_t narrowed(qrt_type type, double number)
{
    uint16_t bits = 0;
    element_set_real(&bits, type, 0, number);
    return bits;
}

static void every_16_bit_float_survives_a_round_trip(void **state)
{
    for (uint32_t i = 0; i <= UINT16_MAX; i++) {
        uint16_t bits = (uint16_t)i;
        double half = element_real(&bits, QRT_F16, 0);
        double brain = element_real(&bits, QRT_BF16, 0);
        assert_true(isnan(half) || narrowed(QRT_F16, half) == bits);
        assert_true(isnan(brain) || narrowed(QRT_BF16, brain) == bits);
    }
}

static void unaligned_halves_widen_to_the_numbers_that_ieee_754_gives(void **state)
{
    const uint16_t halves[] = {0x3C00, 0xC100, 0x0001, 0x03FF, 0x0400, 0x7BFF, 0x8000, 0xFC00};
    const float expected[] = {1, -2.5F, 0x1p-24F, 0x3FFp-24F, 0x1p-14F, 65504, -0.0F, -INFINITY};
    char unaligned[sizeof halves + 1];
    tensor t = {QRT_F16, 1, {COUNT_OF(halves)}, memcpy(unaligned + 1, halves, sizeof halves)};
    tensor_to_f32(test_arena, &t);
    assert_int_equal(t.type, QRT_F32);
    assert_memory_equal(t.data, expected, sizeof expected);
}

static void halves_round_to_even(void **state)
{
    assert_int_equal(narrowed(QRT_F16, 1), 0x3C00);
    assert_int_equal(narrowed(QRT_F16, 2049), 0x6800);
    assert_int_equal(narrowed(QRT_F16, 2051), 0x6802);
    assert_int_equal(narrowed(QRT_F16, 0x1p-24), 1);
    assert_int_equal(narrowed(QRT_F16, 65519), 0x7BFF);
    assert_int_equal(narrowed(QRT_F16, -65520), 0xFC00);
    assert_int_equal(narrowed(QRT_BF16, 257), 0x4380);
}

static void reals_saturate_as_integers(void **state)
{
    int64_t storage = 0;
    element_set_real(&storage, QRT_I8, 0, -300.7);
    assert_int_equal(element_integer(&storage, QRT_I8, 0), -128);
    element_set_real(&storage, QRT_I64, 0, 1e300);
    assert_true(storage == INT64_MAX);
    element_set_real(&storage, QRT_I64, 0, NAN);
    assert_int_equal(storage, 0);
}

static void huge_and_negative_shapes_have_no_count(void **state)
{
    assert_int_equal(shape_count((int64_t[]){2, 3, 4}, 3), 24);
    assert_int_equal(shape_count((int64_t[]){2, 0}, 2), 0);
    assert_int_equal(shape_count((int64_t[]){2, -1}, 2), -1);
    assert_int_equal(shape_count((int64_t[]){0, 1 << 30, 1 << 30}, 3), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_16_bit_float_survives_a_round_trip),
        TEST(unaligned_halves_widen_to_the_numbers_that_ieee_754_gives),
        TEST(halves_round_to_even),
        TEST(reals_saturate_as_integers),
        TEST(huge_and_negative_shapes_have_no_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
