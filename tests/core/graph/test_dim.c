#include "core/graph/dim.h"
#include "tests/support/test.h"

#include <math.h>

static dim_table *table;
static const dim *batch, *sequence;

static const dim *number(int64_t value)
{
    return dim_constant(table, value);
}

static void start(void)
{
    table = dim_table_create(test_arena);
    batch = dim_symbol(table, "batch");
    sequence = dim_symbol(table, "sequence");
}

static void equal_polynomials_are_one_pointer(void **state)
{
    start();
    const dim *sum = dim_add(batch, sequence);
    assert_ptr_equal(dim_mul(sum, dim_sub(batch, sequence)),
                     dim_sub(dim_mul(batch, batch), dim_mul(sequence, sequence)));
    assert_ptr_equal(dim_div(dim_mul(dim_mul(sum, number(64)), batch), dim_mul(number(16), sum)),
                     dim_mul(number(4), batch));
    assert_null(dim_div_exact(sum, batch));
    assert_string_equal(dim_text(dim_add(number(1), dim_mul(sequence, number(2)))).text,
                        "2*sequence+1");
}

static const dim *remainder_of(const dim *d, int64_t divisor)
{
    return dim_sub(d, dim_mul(dim_div(d, number(divisor)), number(divisor)));
}

static const dim *rounded_up(const dim *d, int64_t divisor)
{
    return dim_div(dim_add(d, number(divisor - 1)), number(divisor));
}

static void padding_to_whole_windows_has_a_simple_extent(void **state)
{
    start();
    const dim *padding = remainder_of(dim_sub(number(7), remainder_of(sequence, 7)), 7);
    const dim *padded = dim_add(sequence, padding);
    assert_int_equal(padding->low, 0);
    assert_int_equal(padding->high, 6);
    assert_ptr_equal(padded, dim_mul(number(7), rounded_up(sequence, 7)));
    assert_ptr_equal(dim_min(padded, sequence), sequence);
}

static void strides_in_a_row_are_one_stride(void **state)
{
    start();
    const dim *halved = dim_add(dim_div(dim_sub(sequence, number(1)), number(2)), number(1));
    assert_ptr_equal(halved, rounded_up(sequence, 2));
    assert_ptr_equal(rounded_up(halved, 3), rounded_up(sequence, 6));
    assert_ptr_equal(rounded_up(dim_mul(sequence, number(2)), 4), halved);
}

static void the_parts_of_a_rolled_axis_add_up_to_it(void **state)
{
    start();
    const dim *rest = dim_max(dim_sub(sequence, number(3)), number(0));
    assert_ptr_equal(dim_add(rest, dim_min(sequence, number(3))), sequence);
    assert_ptr_equal(dim_add(rest, dim_max(dim_sub(sequence, rest), number(0))), sequence);
}

/* Grows random expressions, and works each out in plain numbers beside its dim. */
static void random_expressions_keep_their_value_and_their_range(void **state)
{
    enum { TRIALS = 3000, GIVEN = 6, STEPS = 24 };
    static const dim *(*const operations[])(const dim *, const dim *) = {dim_add, dim_sub, dim_mul,
                                                                         dim_div, dim_min, dim_max};
    for (int trial = 0; trial < TRIALS; trial++) {
        start();
        double values[STEPS] = {test_random(6), test_random(40)};
        const dim *dims[STEPS] = {batch, sequence};
        for (int i = 2; i < GIVEN; i++) {
            values[i] = (double)test_random(10) - 2;
            dims[i] = number((int64_t)values[i]);
        }
        for (uint32_t i = GIVEN; i < STEPS; i++) {
            uint32_t left = test_random(2) ? i - 1 : test_random(i);
            uint32_t right = test_random(test_random(2) ? GIVEN : i);
            double a = values[left];
            double b = values[right];
            uint32_t op = test_random(COUNT_OF(operations));
            op = (op == 3 && b == 0) || fabs(a * b) > 1e6 ? 4 : op;
            values[i] =
                (double[]){a + b, a - b, a * b, b ? floor(a / b) : 0, fmin(a, b), fmax(a, b)}[op];
            dims[i] = operations[op](dims[left], dims[right]);
        }
        int64_t *extents = ARENA_NEW(test_arena, int64_t, table->all.count);
        extents[batch->id] = (int64_t)values[0];
        extents[sequence->id] = (int64_t)values[1];
        dim_evaluate(table, extents);
        for (int i = 0; i < STEPS; i++) {
            const int64_t low = dims[i]->low, high = dims[i]->high;
            assert_int_equal(extents[dims[i]->id], (int64_t)values[i]);
            assert_true(low <= extents[dims[i]->id] && extents[dims[i]->id] <= high);
        }
    }
}

static void a_slice_of_a_position_table_limits_the_sequence(void **state)
{
    start();
    const dim *sliced = dim_min(sequence, number(512));
    assert_true(dim_require_equal(dim_min(batch, number(2)), dim_sub(batch, number(3)), "add"));
    assert_null(batch->limited_by);
    assert_true(dim_require_equal(sequence, sliced, "add"));
    assert_ptr_equal(dim_resolve(sliced), sequence);
    assert_int_equal(sequence->limit, 512);
    assert_int_equal(table->checks.count, 1);
    assert_false(dim_require_equal(sequence, number(513), "add"));
}

static void what_cannot_be_solved_is_checked_later(void **state)
{
    start();
    assert_true(dim_require_equal(dim_mul(batch, sequence), number(6), "reshape"));
    assert_true(dim_require_equal(dim_min(sequence, number(2)), number(2), "add"));
    assert_int_equal(table->checks.count, 2);
    assert_ptr_equal(dim_resolve(sequence), sequence);
    assert_false(dim_require_equal(batch, dim_add(batch, number(1)), "add"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(equal_polynomials_are_one_pointer),
        TEST(padding_to_whole_windows_has_a_simple_extent),
        TEST(strides_in_a_row_are_one_stride),
        TEST(the_parts_of_a_rolled_axis_add_up_to_it),
        TEST(random_expressions_keep_their_value_and_their_range),
        TEST(a_slice_of_a_position_table_limits_the_sequence),
        TEST(what_cannot_be_solved_is_checked_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
