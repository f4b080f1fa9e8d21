#include "jobs/measure/outputs.h"

#include "core/base/system.h"
#include "jobs/feed.h"

typedef struct side {
    subject subject;
    feed feed; /* has no source if this model reuses the other's batches */
    qrt_request *request;
    batch batch;
} side;

/* Models with different fixed shapes would batch the data differently, so they run at batch 1. */
static qrt_status open_sides(arena *a, side sides[2], size_t samples, const job_options *options,
                             const char *stage, qrt_session **session, qrt_error *error)
{
    const task *first = sides[0].subject.task, *second = sides[1].subject.task;
    const bool alike = first->fixed_batch == second->fixed_batch &&
                       first->fixed_length == second->fixed_length &&
                       first->independence.batches == second->independence.batches;
    const pass_options pass = {stage, .batch = alike ? 0 : 1, .quiet = true};
    for (side *s = sides; s < sides + 2; s++) {
        if (s == sides || !s->subject.task->type->generates)
            TRY(feed_open(a, &s->subject, samples, options, pass, &s->feed, error));
        TRY(raw_request(a, &s->subject, &options->session, session, &s->request, error));
    }
    return QRT_OK;
}

static qrt_status run_batch(arena *a, side sides[2], paired_run *result, qrt_error *error)
{
    for (size_t i = 0; i < 2; i++) {
        batch *b = &sides[i].batch;
        *b = sides[0].batch;
        if (sides[i].feed.source)
            TRY(batches_next(sides[i].feed.source, b, error));
        const double start = system_seconds();
        if (b->samples > 0)
            TRY(batch_run(a, sides[i].subject.task, b, sides[i].request, error));
        result->seconds[i] += system_seconds() - start;
    }
    const batch *first = &sides[0].batch, *second = &sides[1].batch;
    if (first->samples != second->samples ||
        (first->samples > 0 &&
         memcmp(first->indices, second->indices, first->samples * sizeof *first->indices) != 0))
        result->difference.mismatch = "the models split the text into different tokens";
    return QRT_OK;
}

static qrt_status add_row(arena *a, const side sides[2], size_t row, difference_meter *meter,
                          qrt_error *error)
{
    arena *scratch = arena_create(a);
    sample_outputs read[2];
    for (size_t i = 0; i < 2; i++)
        read[i] =
            sample_read(scratch, sides[i].subject.task, sides[i].request, &sides[i].batch, row);
    const qrt_status status = difference_add(meter, &read[0], &read[1], error);
    arena_destroy(scratch);
    return status;
}

static qrt_status add_batches(arena *a, side sides[2], difference_meter *meter, paired_run *result,
                              qrt_error *error)
{
    for (size_t done = 0;; done += sides[0].batch.samples) {
        TRY(feed_progress(&sides[0].feed, done, error));
        TRY(run_batch(a, sides, result, error));
        if (sides[0].batch.samples == 0 || result->difference.mismatch)
            return QRT_OK;
        for (size_t row = 0; row < sides[0].batch.samples; row++)
            TRY(add_row(a, sides, row, meter, error));
    }
}

qrt_status outputs_compare(arena *a, const subject pair[2], size_t samples,
                           const job_options *options, const char *stage, paired_run *result,
                           qrt_error *error)
{
    arena *scratch = arena_create(a);
    side sides[2] = {{.subject = pair[0]}, {.subject = pair[1]}};
    difference_meter *meter = difference_open(scratch, pair[0].task);
    qrt_session *session = NULL;
    *result = (paired_run){.difference = difference_unknown(NULL)};
    qrt_status status = open_sides(scratch, sides, samples, options, stage, &session, error);
    if (status == QRT_OK) {
        result->device = arena_printf(a, "%s", session_device(session));
        status = add_batches(scratch, sides, meter, result, error);
    }
    if (status == QRT_OK && !result->difference.mismatch)
        result->difference =
            difference_finish(a, meter, batches_sample_count(sides[0].feed.source));
    arena_destroy(scratch);
    return status;
}
