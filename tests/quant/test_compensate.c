/* The Hessian of a layer's inputs, and the rounding that it guides. */
#include "core/base/pool.h"
#include "quant/parameters.h"
#include "quant/weights.h"
#include "tests/support/test.h"

#include <math.h>
#include <stdlib.h>

static qrt_team *team_of(size_t threads)
{
    qrt_team *team = NULL;
    assert_ok(pool_create(test_arena, threads, NULL, &team, &test_error));
    return team;
}

static matrix random_matrix(size_t rows, size_t columns)
{
    const matrix m = {rows, columns, ARENA_NEW(test_arena, float, (rows * columns))};
    for (size_t i = 0; i < rows * columns; i++)
        m.data[i] = test_uniform(-1, 1);
    return m;
}

/* Neighbouring features are much alike, as a patch's pixels are. */
static matrix smooth_rows(size_t rows, size_t width)
{
    const matrix m = random_matrix(rows, width);
    for (size_t i = 1; i < rows * width; i++)
        m.data[i] += 0.97F * m.data[i - 1];
    return m;
}

static const hessian *hessian_of(const matrix *rows, size_t groups)
{
    hessian *h = hessian_create(test_arena, groups, rows->columns / groups);
    for (size_t r = 0; r < rows->rows; r++)
        hessian_add_row(h, rows->data + r * rows->columns);
    hessian_finish(h);
    return h;
}

static int8_matrix round_copy(const matrix *weight, const weight_rounding *how, size_t threads)
{
    matrix copy = *weight;
    copy.data = arena_copy(test_arena, copy.data, copy.rows * copy.columns * sizeof(float));
    return round_weight(test_arena, team_of(threads), &copy, how);
}

/* The squared error of the products with these inputs. */
static double output_error(const matrix *inputs, const matrix *weight, const weight_rounding *how)
{
    const int8_matrix rounded = round_copy(weight, how, 2);
    double total = 0;
    for (size_t n = 0; n < weight->columns; n++) {
        const size_t first = n / (weight->columns / how->groups) * weight->rows;
        for (size_t r = 0; r < inputs->rows; r++) {
            double error = 0;
            for (size_t k = 0; k < weight->rows; k++) {
                const size_t at = k * weight->columns + n;
                assert_true(abs(rounded.data[at]) <= weight_limit(how->form));
                const double got = (double)(rounded.data[at] - rounded.zero_points[n]) *
                                   rounded.scales[n] * how->pre_scale[first + k];
                error += inputs->data[r * inputs->columns + first + k] * (got - weight->data[at]);
            }
            total += error * error;
        }
    }
    return total;
}

/* The mean is a thousand times the deviation, which floats could not square and subtract. */
static void covariances_match_a_direct_calculation(void **state)
{
    (void)state;
    enum { ROWS = 250, GROUPS = 2, DEPTH = 21, WIDTH = GROUPS * DEPTH };
    const matrix rows = smooth_rows(ROWS, WIDTH);
    double means[WIDTH] = {0};
    for (size_t i = 0; i < (size_t)ROWS * WIDTH; i++)
        means[i % WIDTH] += (rows.data[i] += 2000) / (double)ROWS;
    const hessian *h = hessian_of(&rows, GROUPS);
    float *block = ARENA_NEW(test_arena, float, (h->block * h->block));
    hessian_read_block(h, 1, true, block);
    for (size_t i = DEPTH; i < WIDTH; i++) {
        assert_true(fabs(hessian_mean(h, i) - means[i]) < 1e-3);
        for (size_t j = DEPTH; j < WIDTH; j++) {
            double expected = 0;
            for (const float *row = rows.data; row < rows.data + (size_t)ROWS * WIDTH; row += WIDTH)
                expected += (row[i] - means[i]) * (row[j] - means[j]) / ROWS;
            assert_true(fabs(block[(i - DEPTH) * h->block + j - DEPTH] - expected) < 1e-3);
        }
    }
}

/* Two inputs are always equal, and each weight of 0.4 steps would round to nothing. */
static void the_errors_of_duplicate_inputs_cancel(void **state)
{
    (void)state;
    const matrix rows = random_matrix(400, 3);
    for (size_t r = 0; r < rows.rows; r++)
        rows.data[3 * r + 1] = rows.data[3 * r];
    const weight_rounding how = {
        {.bits = 8}, 1, unit_factors(test_arena, 3), .hessian = hessian_of(&rows, 1)};
    const int8_matrix rounded = round_copy(&(matrix){3, 1, (float[]){40, 40, 12700}}, &how, 1);
    assert_int_equal(rounded.data[0] + rounded.data[1], 1);
    assert_int_equal(rounded.data[2], 127);
}

static void compensation_halves_the_error_on_new_rows_in_every_form(void **state)
{
    (void)state;
    static const struct {
        weight_form form;
        size_t groups, depth, columns;
    } cases[] = {
        {{8, false, false}, 1, 70, 37},  {{4, false, false}, 1, 48, 16},
        {{3, false, true}, 1, 33, 20},   {{8, true, false}, 3, 40, 15},
        {{8, false, false}, 20, 25, 20}, {{6, false, true}, 1, MAX_BLOCK + 30, 5},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const size_t width = cases[i].groups * cases[i].depth;
        const matrix seen = smooth_rows(1500, width), unseen = smooth_rows(100, width);
        const matrix weight = random_matrix(cases[i].depth, cases[i].columns);
        float *pre_scale = ARENA_NEW(test_arena, float, width);
        for (size_t k = 0; k < width; k++)
            pre_scale[k] = test_uniform(0.8F, 1.25F) * (test_random(2) ? 1.0F : -1.0F);
        weight_rounding how = {cases[i].form, cases[i].groups, .pre_scale = pre_scale};
        const double nearest = output_error(&unseen, &weight, &how);
        how.hessian = hessian_of(&seen, cases[i].groups);
        assert_true(output_error(&unseen, &weight, &how) < nearest / 2);
        assert_memory_equal(round_copy(&weight, &how, 1).data, round_copy(&weight, &how, 3).data,
                            weight.rows * weight.columns);
    }
}

/* One row, rows that are all zero, and rows whose squares overflow. */
static void useless_rows_do_no_harm(void **state)
{
    (void)state;
    enum { DEPTH = 40 };
    const matrix weight = random_matrix(DEPTH, 24), unseen = random_matrix(200, DEPTH);
    weight_rounding how = {{.bits = 8}, 1, .pre_scale = unit_factors(test_arena, DEPTH)};
    const double nearest = output_error(&unseen, &weight, &how);
    const float sizes[] = {1, 0, 1e30F};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        const matrix seen = smooth_rows(i ? 200 : 1, DEPTH);
        for (size_t at = 0; at < seen.rows * DEPTH; at++)
            seen.data[at] *= sizes[i];
        how.hessian = hessian_of(&seen, 1);
        assert_true(output_error(&unseen, &weight, &how) < 1.1 * nearest);
    }
}

static void each_sample_gives_its_share_of_rows(void **state)
{
    (void)state;
    for (size_t rows = 3; rows < 3000; rows *= 10) {
        row_picker picker = row_picker_start(7, 256, rows);
        size_t taken = 0;
        for (size_t r = 0; r < rows; r++)
            taken += row_picker_takes(&picker);
        assert_int_equal(taken, rows < 16 ? rows : 16);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(covariances_match_a_direct_calculation),
        TEST(the_errors_of_duplicate_inputs_cancel),
        TEST(compensation_halves_the_error_on_new_rows_in_every_form),
        TEST(useless_rows_do_no_harm),
        TEST(each_sample_gives_its_share_of_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
