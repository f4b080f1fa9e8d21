#include "jobs/check/fallback.h"

/* With so many distinct samples, the data is tried against no data only if made-up text takes half
 * of its budget or, if its vocabulary is not wide, has a large relative error. */
enum { MANY_SAMPLES = 32 };
#define SUSPECT_SHARE 0.5
#define SUSPECT_ERROR 0.1

/* How many times the error of no data is too much. Good data mostly gives about the same, or less.
 * The error in one vector for each text is a rough figure, so there many samples get more room.
 * Data with a wide vocabulary is likelier to be typical than made-up text is, and gets the most. */
#define HARMFUL_RATIO 1.5
#define ROUGH_HARMFUL_RATIO 2.5
#define VARIED_HARMFUL_RATIO 4.0
enum { WIDE_VOCABULARY = 1000 };

/* Ranges fit too few samples if others have so many times their error. */
#define OVERFIT_RATIO 2.0

static qrt_status try_without_data(arena *scratch, const checker *c,
                                   const quantize_options *settings, const job_options *options,
                                   checked_set *set, qrt_error *error)
{
    quantizer *q;
    graph *g;
    quantize_report report;
    TRY(quantizer_create(scratch, checker_subject(c).graph, settings, &q, error));
    TRY(quantizer_apply(q, scratch, NULL, options->watcher, &g, &report, error));
    return checker_run_set(scratch, c, g, "Checking the data", set, error);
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

qrt_status find_harm_of_data(arena *a, const checker *c, const check_result *calibrated,
                             const data_split *split, const quantize_options *settings,
                             const job_options *options, const char **harm, qrt_error *error)
{
    const bool many = split->calibration >= MANY_SAMPLES;
    const bool varied = split->distinct_tokens >= WIDE_VOCABULARY;
    const checked_set *with = suspect_set(calibrated, many, varied);
    *harm = NULL;
    if (!with)
        return QRT_OK;
    arena *scratch = arena_create(a);
    checked_set without = *with;
    const qrt_status status = try_without_data(scratch, c, settings, options, &without, error);
    arena_destroy(scratch);
    TRY(status);
    const char *both =
        arena_printf(a, "on %s it gives %s, and no data gives %s", checked_samples_text(a, with),
                     checked_error_text(a, with), checked_error_text(a, &without));
    log_info("the data is in doubt: %s", both);
    const bool rough =
        many && !with->replay.non_finite && !with->replay.difference.outputs.items->has_positions;
    const double ratio = varied  ? VARIED_HARMFUL_RATIO
                         : rough ? ROUGH_HARMFUL_RATIO
                                 : HARMFUL_RATIO;
    if (checked_error(with) > ratio * checked_error(&without))
        *harm = arena_printf(a, "it is too narrow: %s", both);
    return QRT_OK;
}
