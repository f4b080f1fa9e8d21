#include "jobs/check/timing.h"

#include "core/base/order.h"
#include "core/base/system.h"

#include <math.h>

enum { TIMED_SAMPLES = 2, MOST_PASSES = 16 };

/* A quick model is run over the samples again until it has had this long, or MOST_PASSES. */
static const double least_seconds = 0.25;

static qrt_status time_passes(arena *a, const subject *s, const job_options *options, double *best,
                              qrt_error *error)
{
    dataset first_few = *s->data;
    first_few.count = least_size(first_few.count, TIMED_SAMPLES);
    task_run run = {s->task, &first_few,
                    .pass = {"Timing", options->watcher, .batch = 1, .quiet = true}};
    TRY(task_request(a, s->task, s->graph, &options->session, &run.request, error));
    const double start = system_seconds();
    *best = INFINITY;
    for (int pass = 0;
         pass == 0 || (pass < MOST_PASSES && system_seconds() - start < least_seconds); pass++) {
        const double before = system_seconds();
        TRY(task_predict(a, run, error));
        *best = fmin(*best, (system_seconds() - before) / (double)first_few.count);
    }
    return QRT_OK;
}

qrt_status time_generation(arena *a, const subject *s, const job_options *options, double *seconds,
                           qrt_error *error)
{
    arena *scratch = arena_create(a);
    const qrt_status status = time_passes(scratch, s, options, seconds, error);
    arena_destroy(scratch);
    return status;
}
