/* Brings a model that is over the default budget within it, using the tuner's search. A trial's
 * score is the share of the budget that it uses. The search is bounded by a count of trials, not by
 * time, so that its result can be reproduced. */
#include "jobs/quantize/steps.h"

#include "jobs/feed.h"

/* Under 1, because trials are selected on the same samples that judge the result. */
#define TARGET_SHARE 0.9

enum { MOST_TRIALS = 16 };

typedef struct repairer {
    const quantize_state *q;
    checked_set probes; /* the worst samples of the latest model that missed the target */
    feed feed;          /* the first model's probes, for measuring each layer's own error */
} repairer;

static void choose_probes(repairer *r, const check_result *failed)
{
    const checked_set *worst = check_worst_set(failed);
    reference *samples = ARENA_NEW(r->q->arena, reference, 1);
    *samples = reference_worst(r->q->arena, worst->reference, &worst->replay);
    r->probes = (checked_set){worst->source, .reference = samples};
}

static qrt_status score_trial(void *user, const graph *g, double *score, qrt_error *error)
{
    repairer *r = user;
    *score = 0;
    if (g == r->q->source.graph)
        return QRT_OK;
    arena *scratch = arena_create(r->q->arena);
    check_result result;
    const qrt_status status = checker_run(scratch, r->q->checker, g, "Repairing", &result, error);
    if (status == QRT_OK)
        *score = check_budget_used(&result);
    if (*score > TARGET_SHARE)
        choose_probes(r, &result);
    arena_destroy(scratch);
    return status;
}

static qrt_status measure_effect(void *user, const graph *g, double *noise, qrt_error *error)
{
    const repairer *r = user;
    arena *scratch = arena_create(r->q->arena);
    checked_set set = r->probes;
    const qrt_status status =
        checker_run_set(scratch, r->q->checker, g, r->feed.stage, &set, error);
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

/* A recipe with [tuned] sections is replayed unchanged: the search only names the worst layers. */
qrt_status repair_candidate(quantize_state *q, qrt_error *error)
{
    repairer r = {.q = q};
    choose_probes(&r, &q->outcome->check);
    r.feed = (feed){reference_batches(q->arena, r.probes.reference), q->common.watcher,
                    .stage = "Ranking layers"};
    const bool only_diagnose = q->job->no_repair || q->job->tuned.count > 0;
    tune_options options = {.goal = {.drop = TARGET_SHARE},
                            .lower_is_better = true,
                            .score_is_error = true,
                            .scope = only_diagnose ? CHANGE_NONE : CHANGE_UNSET,
                            .max_trials = MOST_TRIALS,
                            .quantize = q->settings};
    options.quantize.session.quiet = true;
    const tune_callbacks callbacks = {&r,        score_trial,       start_probes,
                                      log_trial, q->common.watcher, measure_effect};
    tune_result *result = ARENA_NEW(q->arena, tune_result, 1);
    TRY(tune(q->arena, q->quantizer, q->source.graph, &options, &callbacks, result, error));
    if (result->end == TUNE_CANCELLED)
        return FAIL(error, QRT_CANCELLED, "interrupted");
    q->outcome->repair = result;
    return result->rules.count > 0 ? try_search_result(q, result, error) : QRT_OK;
}
