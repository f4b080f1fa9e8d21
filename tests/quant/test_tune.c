#include "quant/tune/tune.h"
#include "tests/quant/chain.h"

#include <math.h>

enum { PLANTED = 3 };

/* The score is 1 less the relative error of the output, unless `script` gives the scores. */
typedef struct bench {
    graph *graph;
    chain_samples samples;
    tensor expected;
    const double *script; /* the original's first; NAN stands for a model that does not run */
    size_t scored, reported, cancel_at;
    tune_options options;
} bench;

static qrt_status score(void *user, const graph *g, double *result, qrt_error *error)
{
    bench *b = user;
    if (++b->scored == b->cancel_at)
        return FAIL(error, QRT_CANCELLED, "stop");
    if (b->script) {
        *result = b->script[b->scored - 1];
        return isnan(*result) ? FAIL(error, QRT_INVALID, "not finite") : QRT_OK;
    }
    qrt_request *request = open_request(g, b->options.quantize.session);
    TRY(request_run_with(request, &b->samples.input, 1, error));
    const tensor got = output_at(request, 0);
    if (g == b->graph)
        b->expected = got;
    double signal = 0, noise = 0;
    for (int64_t i = 0; i < tensor_count(&got); i++) {
        const double expected = element_real(b->expected.data, QRT_F32, i);
        signal += expected * expected;
        noise += pow(element_real(got.data, QRT_F32, i) - expected, 2);
    }
    *result = 1 - sqrt(noise / signal);
    return QRT_OK;
}

static qrt_status start_samples(void *user, quantize_callbacks *samples, qrt_error *error)
{
    (void)error;
    *samples = from_the_start(&((bench *)user)->samples);
    return QRT_OK;
}

static void report(void *user, const tune_trial *trial, double baseline)
{
    (void)baseline;
    assert_int_equal(trial->number, ++((bench *)user)->reported);
}

static bench bench_for(int planted, quantize_options quantize, double drop)
{
    bench b = {.graph = chain_with_outlier(planted),
               .options = {.goal = {.drop = drop}, .samples = 1000, .quantize = quantize}};
    b.samples = random_samples();
    return b;
}

static tune_result tuned(bench *b)
{
    tune_result result;
    assert_ok(tune(test_arena, calibrated(b->graph, &b->options.quantize, &b->samples), b->graph,
                   &b->options, &(tune_callbacks){b, score, start_samples, report}, &result,
                   &test_error));
    assert_int_equal(result.trials.count, b->reported);
    return result;
}

static void a_model_that_is_good_enough_takes_one_trial(void **state)
{
    (void)state;
    bench b = bench_for(NO_OUTLIER, OPTIONS_WITH("approach", "auto"), 0.05);
    const tune_result r = tuned(&b);
    assert_true(r.best.met && r.end == TUNE_FINISHED);
    assert_int_equal(r.trials.count, 1);
    assert_int_equal(r.rules.count, 0);
}

static void a_planted_outlier_is_cured_by_changing_its_layer_alone(void **state)
{
    (void)state;
    for (int planted = 1; planted < CHAIN_LAYERS; planted++) {
        bench b =
            bench_for(planted, OPTIONS_WITH("approach", "static", "calibrator", "minmax"), 0.03);
        const tune_result r = tuned(&b);
        assert_false(r.trials.items[0].met);
        assert_true(r.best.met && r.trials.count <= 10);
        assert_int_equal(r.best.changes.count, 1);
        assert_string_equal(r.best.changes.items[0].node,
                            arena_printf(test_arena, "layer%d", planted));
        /* A cheap remedy does it, and fixed scales stay fixed. */
        assert_int_equal(r.report.quantized.count, CHAIN_LAYERS);
        assert_int_equal(r.report.quantized.items[planted].approach, APPROACH_STATIC);

        double again = NAN;
        assert_ok(score(&b, r.graph, &again, &test_error));
        assert_true(again == r.best.score);
    }
}

static void with_no_data_the_layer_keeps_its_weights_in_int8(void **state)
{
    (void)state;
    bench b = bench_for(PLANTED, OPTIONS_WITH("approach", "dynamic"), 0.03);
    quantizer *q;
    tune_result r;
    assert_ok(quantizer_create(test_arena, b.graph, &b.options.quantize, &q, &test_error));
    assert_ok(tune(test_arena, q, b.graph, &b.options,
                   &(tune_callbacks){&b, score, start_samples, report}, &r, &test_error));
    assert_true(r.best.met);
    assert_int_equal(r.best.changes.count, 1);
    assert_int_equal(r.report.quantized.items[PLANTED].approach, APPROACH_WEIGHTS);
}

static void a_goal_out_of_reach_keeps_the_best_and_some_int8(void **state)
{
    (void)state;
    bench b = bench_for(PLANTED, OPTIONS_WITH("calibrator", "minmax"), 0);
    b.options.max_trials = 100;
    const tune_result r = tuned(&b);
    assert_true(!r.best.met && r.end == TUNE_FINISHED);
    assert_int_equal(r.trials.items[r.trials.count - 1].in_float, CHAIN_LAYERS - 1);
    for (size_t i = 0; i < r.trials.count; i++)
        assert_true(r.trials.items[i].score <= r.best.score);
}

static void layers_that_the_goal_does_not_need_are_given_back(void **state)
{
    (void)state;
    bench b = bench_for(NO_OUTLIER, OPTIONS_WITH("calibrator", "minmax"), 0.01);
    b.script = (const double[]){1, 0, 0, 1, 1, 1, 1};
    const tune_result r = tuned(&b);
    assert_true(r.trials.items[2].changes.count > 3);
    assert_int_equal(r.best.changes.count, 1);
    assert_int_equal(r.best.number, r.trials.count);
}

static void limits_and_cancelling_keep_the_best_so_far(void **state)
{
    (void)state;
    static const double scores[] = {1, 0.5, 0.7, NAN, 0.6};
    for (size_t cancel_at = 0; cancel_at <= 4; cancel_at++) {
        bench b = bench_for(PLANTED, OPTIONS_WITH("calibrator", "minmax"), 0.01);
        b.script = scores;
        b.cancel_at = cancel_at;
        b.options.max_trials = 4;
        const tune_result r = tuned(&b);
        assert_int_equal(r.end, cancel_at ? TUNE_CANCELLED : TUNE_OUT_OF_TRIALS);
        assert_int_equal(r.best.number, ((size_t[]){2, 0, 0, 1, 2})[cancel_at]);
        assert_true(!r.best.met && r.graph->first->input_quant[LINEAR_WEIGHT]);
    }
}

static bool meets(const char *drop, bool lower_is_better, double baseline, double trial)
{
    bench b = bench_for(NO_OUTLIER, OPTIONS_WITH("approach", "dynamic"), 0);
    assert_ok(goal_parse(test_arena, "drop", drop, &b.options.goal, &test_error));
    b.options.lower_is_better = lower_is_better;
    b.options.max_trials = 1;
    b.script = (const double[]){baseline, trial};
    return tuned(&b).best.met;
}

static void a_loss_is_absolute_or_relative_and_follows_the_metrics_direction(void **state)
{
    (void)state;
    assert_true(meets("0.01", false, 0.91, 0.90) && !meets("0.01", false, 0.91, 0.899));
    assert_true(meets("1%", false, 25, 24.75) && !meets("1 %", false, 25, 24.74));
    assert_true(meets("10%", true, 2, 2.2) && !meets("10%", true, 2, 2.21));
    assert_true(meets("-0.1", false, 0.5, 0.6) && !meets("-0.1", false, 0.5, 0.5));
    accuracy_goal goal;
    for (const char *const *bad = (const char *[]){"", "%", "0,01", "1%%", "nan", NULL}; *bad;
         bad++)
        assert_fails(goal_parse(test_arena, "drop", *bad, &goal, &test_error), QRT_INVALID,
                     "drop must be");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_model_that_is_good_enough_takes_one_trial),
        TEST(a_planted_outlier_is_cured_by_changing_its_layer_alone),
        TEST(with_no_data_the_layer_keeps_its_weights_in_int8),
        TEST(a_goal_out_of_reach_keeps_the_best_and_some_int8),
        TEST(layers_that_the_goal_does_not_need_are_given_back),
        TEST(limits_and_cancelling_keep_the_best_so_far),
        TEST(a_loss_is_absolute_or_relative_and_follows_the_metrics_direction),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
