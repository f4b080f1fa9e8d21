#include "jobs/check/repair.h"

#include "jobs/feed.h"

/* Trials are chosen by their scores on the very samples that judge them, and so aim lower. */
#define AIM 0.9

enum { MOST_TRIALS = 16 };

#define STAGE "Repairing"

typedef struct repairer {
    arena *arena;
    const repair_setup *setup;
    const graph *original;
    checked_set probes; /* the worst samples of the latest model that missed the aim */
    feed feed;          /* those of the first model, on which the layers' own errors are measured */
} repairer;

static void choose_probes(repairer *r, const check_result *failed)
{
    const checked_set *worst = check_worst_set(failed);
    reference *samples = ARENA_NEW(r->arena, reference, 1);
    *samples = reference_worst(r->arena, worst->reference, &worst->replay);
    r->probes = (checked_set){worst->source, .reference = samples};
}

static qrt_status score_trial(void *user, const graph *g, double *score, qrt_error *error)
{
    repairer *r = user;
    *score = 0;
    if (g == r->original)
        return QRT_OK;
    arena *scratch = arena_create(r->arena);
    check_result result;
    const qrt_status status = checker_run(scratch, r->setup->checker, g, STAGE, &result, error);
    if (status == QRT_OK)
        *score = check_budget_used(&result);
    if (*score > AIM)
        choose_probes(r, &result);
    arena_destroy(scratch);
    return status;
}

static qrt_status measure_effect(void *user, const graph *g, double *noise, qrt_error *error)
{
    const repairer *r = user;
    arena *scratch = arena_create(r->arena);
    checked_set set = r->probes;
    const qrt_status status =
        checker_run_set(scratch, r->setup->checker, g, r->feed.stage, &set, error);
    *noise = set.budget.used * set.budget.used;
    arena_destroy(scratch);
    return status;
}

static qrt_status start_probes(void *user, quantize_callbacks *probes, qrt_error *error)
{
    (void)error;
    repairer *r = user;
    batches_rewind(r->feed.source);
    *probes = feed_callbacks(&r->feed);
    return QRT_OK;
}

static void log_trial(void *user, const tune_trial *trial, double baseline)
{
    (void)user, (void)baseline;
    log_info("repair trial %zu changes %zu layers and uses %.0f%% of the budget", trial->number,
             trial->changes.count, 100 * trial->score);
}

qrt_status repair_run(arena *a, const repair_setup *setup, tune_result *result, qrt_error *error)
{
    repairer r = {a, setup, .original = checker_subject(setup->checker).graph};
    choose_probes(&r, setup->failed);
    r.feed = (feed){reference_batches(a, r.probes.reference), setup->options->watcher,
                    .stage = "Ranking layers"};
    tune_options options = {.goal = {.drop = AIM},
                            .lower_is_better = true,
                            .score_is_error = true,
                            .scope = setup->only_diagnose ? CHANGE_NONE : CHANGE_UNSET,
                            .max_trials = MOST_TRIALS,
                            .quantize = *setup->settings};
    options.quantize.session.quiet = true;
    const tune_callbacks callbacks = {
        &r, score_trial, start_probes, log_trial, setup->options->watcher, measure_effect};
    TRY(tune(a, setup->quantizer, r.original, &options, &callbacks, result, error));
    return result->end == TUNE_CANCELLED ? FAIL(error, QRT_CANCELLED, "interrupted") : QRT_OK;
}
