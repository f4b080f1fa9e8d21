/* Times the final candidate, and decides whether to save it. */
#include "jobs/quantize/steps.h"

#include "core/base/order.h"
#include "core/base/system.h"
#include "tasks/generate/generate.h"

#include <math.h>

enum { TIMED_SAMPLES = 2, MOST_PASSES = 16 };

/* Passes over the samples are repeated for this long, or MOST_PASSES times. */
static const double least_seconds = 0.25;

/* The check times other models as it runs them, but gives a decoder all of its text at once, which
 * is not how it generates. This gives the mean time per sample at batch 1, in the fastest pass. */
static qrt_status time_generation(const quantize_state *q, const graph *g, double *best,
                                  qrt_error *error)
{
    arena *scratch = arena_create(q->arena);
    const subject s = checker_subject(q->checker);
    dataset first_few = *s.data;
    first_few.count = least_size(first_few.count, TIMED_SAMPLES);
    task_run run = {task_for_timing(scratch, s.task), &first_few,
                    .pass = {"Timing", q->common.watcher, .batch = 1, .quiet = true}};
    TRY(task_request(scratch, s.task, g, &q->common.session, &run.request, error));
    const double start = system_seconds();
    *best = INFINITY;
    for (int pass = 0;
         pass == 0 || (pass < MOST_PASSES && system_seconds() - start < least_seconds); pass++) {
        const double before = system_seconds();
        TRY(task_predict(scratch, run, error));
        *best = fmin(*best, (system_seconds() - before) / (double)first_few.count);
    }
    arena_destroy(scratch);
    return QRT_OK;
}

static qrt_status record_sizes_and_times(const quantize_state *q, qrt_error *error)
{
    quantize_outcome *outcome = q->outcome;
    const bool ran = outcome->check.set_count > 0;
    outcome->bytes_before = q->source.bytes;
    outcome->bytes_after = q->candidate.bytes;
    outcome->seconds_before = ran ? outcome->check.sets->replay.seconds[0] : NAN;
    outcome->seconds_after = ran ? outcome->check.sets->replay.seconds[1] : NAN;
    if (!ran || !q->source.generates || check_worst_set(&outcome->check)->replay.non_finite)
        return QRT_OK;
    TRY(time_generation(q, q->source.graph, &outcome->seconds_before, error));
    return time_generation(q, q->candidate.graph, &outcome->seconds_after, error);
}

/* Random input is too unlike real input to justify a refusal. A tuning goal replaces the budget,
 * and a search that fell short reports that itself; but a search that succeeded is refused if the
 * outputs are not finite. */
static bool may_save(const quantize_state *q)
{
    const checked_set *worst = check_worst_set(&q->outcome->check);
    const tuning_result *tuning = q->outcome->tuning;
    if (!worst || worst->budget.used <= 1 || worst->source == SAMPLES_NOISE ||
        q->job->allow_over_budget)
        return true;
    return tuning && (!worst->replay.non_finite || !tuning->search.best.met ||
                      tuning->end == TUNING_INTERRUPTED);
}

static void warn_if_nothing_was_listed(const check_result *check)
{
    for (const checked_set *set = check->sets; set < check->sets + check->set_count; set++) {
        const output_difference *d = &set->replay.difference;
        if (isnan(d->measures[MEASURE_ROW_AGREEMENT]) || d->listed_rows > 0)
            return;
    }
    if (check->set_count > 0)
        log_warning("the check shows little, since the original lists no rows for its samples; "
                    "give {data} in which the model finds something");
}

qrt_status finish_job(quantize_state *q, qrt_error *error)
{
    TRY(record_sizes_and_times(q, error));
    warn_if_nothing_was_listed(&q->outcome->check);
    q->outcome->saved = may_save(q);
    if (!q->outcome->saved)
        return QRT_OK;
    TRY(job_progress(&q->common, "Saving", 0, 0, error));
    return model_output_commit(q->arena, q->output, error);
}
