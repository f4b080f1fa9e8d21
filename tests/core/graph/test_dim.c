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

/* Grows random expressions, and works each out in plain numbers beside its dim. */
static void random_expressions_keep_their_value_and_their_range(void **state)
{
    enum { TRIALS = 300, STEPS = 24 };
    static const dim *(*const operations[])(const dim *, const dim *) = {dim_add, dim_sub, dim_mul,
                                                                         dim_div, dim_min, dim_max};
    for (int trial = 0; trial < TRIALS; trial++) {
        start();
        double values[STEPS] = {test_random(6), test_random(6), 1 + test_random(4)};
        const dim *dims[STEPS] = {batch, sequence, number((int64_t)values[2])};
        for (uint32_t i = 3; i < STEPS; i++) {
            uint32_t left = test_random(i);
            uint32_t right = test_random(i);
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
        TEST(random_expressions_keep_their_value_and_their_range),
        TEST(a_slice_of_a_position_table_limits_the_sequence),
        TEST(what_cannot_be_solved_is_checked_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
