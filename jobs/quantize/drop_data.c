/* Decides whether the model is better without its calibration data. If the candidate does poorly on
 * made-up text, or far worse on held-back samples than on calibration samples, the model is also
 * quantized with no data. If that does far better on the same samples, the data is dropped. */
#include "jobs/quantize/steps.h"

/* With this many distinct samples, the data is suspect only if made-up text uses SUSPECT_SHARE of
 * its budget, or if the vocabulary is narrow and made-up text has a relative error of
 * SUSPECT_ERROR. */
enum { MANY_SAMPLES = 32 };
#define SUSPECT_SHARE 0.5
#define SUSPECT_ERROR 0.1

/* The data is dropped if its error is this many times the error without data. Good data mostly
 * gives the same error or less. Where each text gives one pooled vector the error is a noisy
 * figure, so many samples get more room. Data with a wide vocabulary gets the most room, since it
 * is likelier to be typical than made-up text is. */
#define HARMFUL_RATIO 1.5
#define POOLED_HARMFUL_RATIO 2.5
#define VARIED_HARMFUL_RATIO 4.0
enum { WIDE_VOCABULARY = 1000 };

/* The ranges are overfitted if held-back samples have this many times the calibration error. */
#define OVERFIT_RATIO 2.0

bool may_drop_data(const quantize_state *q)
{
    return may_change_data(q) && !rule_needing_data(&q->job->rules);
}

static qrt_status check_without_data(arena *scratch, const quantize_state *q, checked_set *set,
                                     qrt_error *error)
{
    quantizer *uncalibrated;
    graph *g;
    quantize_report report;
    TRY(quantizer_create(scratch, q->source.graph, &q->settings, &uncalibrated, error));
    TRY(quantizer_apply(uncalibrated, scratch, NULL, q->common.watcher, &g, &report, error));
    return checker_run_set(scratch, q->checker, g, "Checking the data", set, error);
}

/* The set that casts doubt on the data, or NULL. */
static const checked_set *suspect_set(const check_result *calibrated, bool many, bool varied)
{
    const checked_set *made_up = check_set_from(calibrated, SAMPLES_MADE_UP_TEXT);
    if (made_up) {
        const bool poor = made_up->budget.used >= SUSPECT_SHARE ||
                          (!varied && checked_error(made_up) >= SUSPECT_ERROR);
        return poor || !many ? made_up : NULL;
    }
    const checked_set *seen = check_set_from(calibrated, SAMPLES_CALIBRATION);
    const checked_set *unseen = check_set_from(calibrated, SAMPLES_HELD_BACK);
    const bool overfit =
        seen && unseen && checked_error(unseen) > OVERFIT_RATIO * checked_error(seen);
    return !many && overfit ? unseen : NULL;
}

qrt_status drop_harmful_data(quantize_state *q, qrt_error *error)
{
    arena *a = q->arena;
    const bool many = q->checking.split.calibration >= MANY_SAMPLES;
    const bool varied = q->checking.split.distinct_tokens >= WIDE_VOCABULARY;
    const checked_set *with = suspect_set(&q->outcome->check, many, varied);
    if (!with || !may_drop_data(q))
        return QRT_OK;
    arena *scratch = arena_create(a);
    checked_set without = *with;
    const qrt_status status = check_without_data(scratch, q, &without, error);
    arena_destroy(scratch);
    TRY(status);
    const char *both =
        arena_printf(a, "on %s it gives %s, and no data gives %s", checked_samples_text(a, with),
                     checked_error_text(a, with), checked_error_text(a, &without));
    log_info("the data is in doubt: %s", both);
    const bool pooled =
        many && !with->replay.non_finite && !with->replay.difference.outputs.items->has_positions;
    const double ratio = varied   ? VARIED_HARMFUL_RATIO
                         : pooled ? POOLED_HARMFUL_RATIO
                                  : HARMFUL_RATIO;
    const bool is_harmful = checked_error(with) > ratio * checked_error(&without);
    if (!is_harmful)
        return QRT_OK;
    leave_data_unused(q, arena_printf(a, "it is too narrow: %s", both));
    close_checker(q); /* the calibration samples now count as held back */
    TRY(reset_quantizer(q, error));
    return try_given_rules(q, error);
}
