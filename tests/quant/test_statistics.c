#include "quant/calibrate/range.h"
#include "quant/calibrate/tap.h"
#include "tests/support/test.h"

#include <math.h>

#define TOLERANCE 1e-5

/* One channel, and a sample of one row for each number. */
static statistics *of_samples(const float *numbers, size_t count)
{
    statistics *s = statistics_create(test_arena, 1);
    for (size_t i = 0; i < count; i++) {
        statistics_add_row(s, &numbers[i]);
        statistics_end_sample(s);
    }
    return s;
}

static void moments_and_peaks_match_a_hand_calculation(void **state)
{
    (void)state;
    statistics *s = statistics_create(test_arena, 2);
    statistics_add_row(s, (float[]){1, -2});
    statistics_add_row(s, (float[]){5, -4});
    statistics_end_sample(s);
    statistics_end_sample(s);
    statistics_add_row(s, (float[]){3, 0});
    statistics_end_sample(s);

    assert_int_equal(s->samples, 2);
    assert_int_equal(s->rows, 3);
    assert_float_equal(statistics_mean(s, 0), 3, 0);
    assert_float_equal(statistics_variance(s, 1), 8.0 / 3, TOLERANCE);
    assert_memory_equal(s->peaks[SIDE_HIGH].first, ((float[]){5, 0}), 2 * sizeof(float));
    assert_memory_equal(s->peaks[SIDE_HIGH].second, ((float[]){3, -2}), 2 * sizeof(float));
    assert_memory_equal(s->peaks[SIDE_LOW].first, ((float[]){-1, 4}), 2 * sizeof(float));
    assert_float_equal(s->peaks[SIDE_HIGH].sum[0], 8, 0);
}

static void nan_and_infinity_are_noticed_wherever_they_come(void **state)
{
    (void)state;
    assert_true(statistics_finite(of_samples((float[]){3e38F, -3e38F}, 2)));
    assert_false(statistics_finite(of_samples((float[]){NAN, 1}, 2)));
    assert_false(statistics_finite(of_samples((float[]){1, -INFINITY}, 2)));
}

static void a_histogram_is_exact_whatever_the_order(void **state)
{
    (void)state;
    const float numbers[] = {0, 1e-20F, 0.3F, -0.6F, 2.5F, -1.5F, 4};
    histogram *rising = ARENA_NEW(test_arena, histogram, 2), *at_once = rising + 1;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        histogram_add(rising, &numbers[i], 1);
    histogram_add(rising, (float[]){1, INFINITY}, 2);
    histogram_add(at_once, numbers, COUNT_OF(numbers));
    assert_memory_equal(rising->counts, at_once->counts, sizeof rising->counts);
    double bins[4];
    histogram_regroup(rising, true, 0, 4, 4, bins);
    assert_memory_equal(bins, ((double[]){4, 1, 1, 1}), sizeof bins);
    histogram_regroup(rising, false, -1, 3, 4, bins);
    assert_memory_equal(bins, ((double[]){1, 3, 0, 1}), sizeof bins);
    histogram_add(rising, (float[]){-FLT_MAX}, 1);
    histogram_regroup(rising, true, 0, FLT_MAX, 4, bins);
    assert_memory_equal(bins, ((double[]){7, 0, 0, 1}), sizeof bins);
}

static void assert_range(const distribution *d, layer_settings settings, interval expected)
{
    const interval range = calibrated_range(d, &settings);
    const double tolerance = interval_magnitude(d->seen) / 1000;
    assert_float_equal(range.low, expected.low, tolerance);
    assert_float_equal(range.high, expected.high, tolerance);
}

/* conformance.methods checks KL and MSE, and the others again, against numpy. */
static void calibrators_match_a_hand_calculation(void **state)
{
    (void)state;
    /* Two samples: -1, 2, 3, ... 500, then -3 and 501, 502, ... 1000. */
    distribution d = distribution_create(test_arena, true);
    for (int i = 1; i <= 1000; i++) {
        distribution_add(&d, (float[]){i == 1 ? -1 : (float)i, -3}, i == 501 ? 2 : 1);
        if (i % 500 == 0)
            distribution_end_sample(&d);
    }
    assert_range(&d, (layer_settings){.calibrator = CALIBRATOR_MINMAX}, (interval){-3, 1000});
    assert_range(&d, (layer_settings){.calibrator = CALIBRATOR_ABSMAX}, (interval){-1000, 1000});
    assert_range(&d, (layer_settings){.calibrator = CALIBRATOR_MEAN_MINMAX}, (interval){-2, 750});
    assert_range(&d, (layer_settings){.calibrator = CALIBRATOR_HIST}, (interval){-3, 999.5F});
    layer_settings percentile = {.calibrator = CALIBRATOR_PERCENTILE, .percentile = 90};
    assert_range(&d, percentile, (interval){-3, 900});
    percentile.symmetric_activations = true;
    assert_range(&d, percentile, (interval){-900, 900});
}

static void every_calibrator_keeps_a_constant_tensor(void **state)
{
    (void)state;
    for (int constant = 0; constant <= 5; constant += 5) {
        distribution d = distribution_create(test_arena, true);
        distribution_add(&d, (float[]){(float)constant}, 1);
        distribution_end_sample(&d);
        for (calibrator c = CALIBRATOR_AUTO; c <= CALIBRATOR_MSE; c++)
            assert_range(
                &d,
                (layer_settings){.calibrator = c, .percentile = 99, .symmetric_activations = true},
                (interval){(float)-constant, (float)constant});
    }
}

static void the_reservoir_draws_evenly_from_a_sorted_stream(void **state)
{
    (void)state;
    enum { ROWS = 10000, QUARTERS = 4 };
    statistics *s = statistics_create(test_arena, 1);
    for (int row = 0; row < ROWS; row++)
        statistics_add_row(s, (float[]){(float)row});
    size_t counts[QUARTERS] = {0};
    assert_int_equal(statistics_reservoir_rows(s), RESERVOIR_ROWS);
    for (size_t slot = 0; slot < RESERVOIR_ROWS; slot++)
        counts[(size_t)s->reservoir[slot] * QUARTERS / ROWS]++;
    for (size_t i = 0; i < QUARTERS; i++)
        assert_in_range(counts[i], RESERVOIR_ROWS / 8, 3 * RESERVOIR_ROWS / 8);
}

static void a_range_matches_a_hand_calculation(void **state)
{
    (void)state;
    /* Negated, the peaks are 8, 4, 2 and 2, with mean 4. Headroom is 0.05 + 2/4 of a peak. */
    const statistics *s = of_samples((float[]){-2, -8, -2, -4}, 4);
    const channel_range *range = select_ranges(test_arena, s, (float[]){3}, 0.5);
    assert_int_equal(range->far_side, SIDE_LOW);
    assert_float_equal(range->far.seen, 8, 0);
    assert_float_equal(range->far.bound, 8 + 0.5 * 4 + 0.55 * 8, TOLERANCE);
    assert_float_equal(range->far.held_out, 4 + 0.55 * 4, TOLERANCE);
    assert_float_equal(range->near.bound, -2 + 0.5 * 2 + 0.55 * 2, TOLERANCE);
}

static void set_bit(void *bits, size_t row)
{
    *(unsigned *)bits += 1U << row;
}

static const calibration_batch two_samples = {
    .samples = 2, .mask = (const uint8_t[]){1, 1, 0, 0, 1, 0}, .sequence = 3};

/* The bits of `first` and `second` are the rows that count for each of the two samples. */
static void assert_rows_counted(const int64_t *shape, size_t rank, bool sequence_first,
                                unsigned first, unsigned second)
{
    const qrt_tensor tap = {.rank = rank, .shape = shape};
    unsigned bits[2] = {0};
    for (size_t sample = 0; sample < 2; sample++)
        tap_visit_rows(&tap, sequence_first, &two_samples, sample, set_bit, &bits[sample]);
    assert_int_equal(bits[0], first);
    assert_int_equal(bits[1], second);
}

/* The graph keeps one token that the batch masks, and drops one that it does not. */
static void packed_rows_are_found_through_their_slots(void **state)
{
    (void)state;
    const qrt_tensor slots = {
        "slots", QRT_I32, 2, (int64_t[]){2, 3}, (int32_t[]){-1, 0, -1, 1, 2, -1}, NULL};
    const qrt_tensor tap = {.rank = 4, .shape = (int64_t[]){1, 3, 2, 1}};
    unsigned bits[2] = {0};
    for (size_t sample = 0; sample < 2; sample++)
        tap_visit_packed_rows(&tap, &slots, &two_samples, sample, set_bit, &bits[sample]);
    assert_int_equal(bits[0], 1 + 2);
    assert_int_equal(bits[1], 16 + 32);
}

static void padded_rows_are_left_out_in_every_layout(void **state)
{
    (void)state;
    assert_rows_counted((int64_t[]){2, 3, 1}, 3, false, 1 + 2, 16);
    assert_rows_counted((int64_t[]){6, 1}, 2, false, 1 + 2, 16);
    assert_rows_counted((int64_t[]){3, 2, 1}, 3, true, 1 + 4, 8);
    assert_rows_counted((int64_t[]){2, 3, 2, 1}, 4, false, 1 + 2 + 4 + 8, 256 + 512);
    assert_rows_counted((int64_t[]){2, 2, 3, 1}, 4, false, 1 + 2 + 8 + 16, 128 + 1024);
}

static void rows_that_do_not_follow_the_sequence_all_count(void **state)
{
    (void)state;
    assert_rows_counted((int64_t[]){2, 1}, 2, false, 1, 2);
    assert_rows_counted((int64_t[]){2, 2, 1}, 3, false, 1 + 2, 4 + 8);
    assert_rows_counted((int64_t[]){5, 1}, 2, false, 31, 0);
    assert_rows_counted((int64_t[]){2, 0, 1}, 3, false, 0, 0);
}

static void a_spare_row_of_a_fixed_batch_is_no_sample(void **state)
{
    (void)state;
    const qrt_tensor pooled = {"tap", QRT_F32, 2, (int64_t[]){2, 1}, (float[]){1, 2}, NULL};
    const calibration_batch batch = {.samples = 2, .mask = (uint8_t[]){1, 0, 0, 0}, .sequence = 2};
    unsigned bits = 0;
    tap_visit_rows(&pooled, false, &batch, 1, set_bit, &bits);
    assert_int_equal(bits, 0);
}

static void the_batch_axis_is_found_by_its_symbol(void **state)
{
    (void)state;
    graph *g = graph_create(test_arena, "test");
    const dim *batch = dim_symbol(g->dims, "batch");
    const dim *sequence = dim_symbol(g->dims, "sequence");
    const dim *width = dim_constant(g->dims, 4);
    const value *x = graph_add_input(g, "x", QRT_F32, 3, (const dim *[]){batch, sequence, width});
    const value *y = graph_add_input(g, "y", QRT_F32, 3, (const dim *[]){sequence, batch, width});
    assert_false(tap_is_sequence_first(g, x));
    assert_true(tap_is_sequence_first(g, y));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(moments_and_peaks_match_a_hand_calculation),
        TEST(nan_and_infinity_are_noticed_wherever_they_come),
        TEST(a_histogram_is_exact_whatever_the_order),
        TEST(calibrators_match_a_hand_calculation),
        TEST(every_calibrator_keeps_a_constant_tensor),
        TEST(the_reservoir_draws_evenly_from_a_sorted_stream),
        TEST(a_range_matches_a_hand_calculation),
        TEST(padded_rows_are_left_out_in_every_layout),
        TEST(packed_rows_are_found_through_their_slots),
        TEST(rows_that_do_not_follow_the_sequence_all_count),
        TEST(a_spare_row_of_a_fixed_batch_is_no_sample),
        TEST(the_batch_axis_is_found_by_its_symbol),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
