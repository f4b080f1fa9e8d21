#include "cli/spot_check.h"

#include "cli/interrupt.h"
#include "cli/progress.h"
#include "core/base/system.h"
#include "tasks/batch.h"

#include <math.h>

enum { CHECKED_SAMPLES = 32, MOST_ANSWERS_PER_BATCH = 1 << 16 };

/* A quick model is run over the samples again until it has had this long. */
static const double least_seconds = 0.25;

typedef struct runner {
    arena *arena; /* of the result */
    const task *task;
    batch_source *source;
    qrt_request *request;
    spot_check *result;
} runner;

static size_t best_class(const qrt_tensor *scores, size_t row, size_t class_count)
{
    const int64_t first = (int64_t)(row * class_count);
    int64_t best = first;
    for (int64_t i = first; i < first + (int64_t)class_count; i++)
        if (element_real(scores->data, scores->type, i) >
            element_real(scores->data, scores->type, best))
            best = i;
    return (size_t)(best - first);
}

static void keep_answers(const runner *r, const batch *b)
{
    const qrt_tensor *out = qrt_request_output(r->request, r->task->output);
    const size_t count = (size_t)shape_count(out->shape, out->rank);
    for (size_t i = 0; i < count && i < MOST_ANSWERS_PER_BATCH; i++)
        LIST_PUSH(r->arena, r->result->answers,
                  (float)element_real(out->data, out->type, (int64_t)i));
    if (r->task->kind != TASK_CLASSIFICATION || count != b->rows * r->task->class_count)
        return;
    for (size_t row = 0; row < b->samples; row++)
        LIST_PUSH(r->arena, r->result->classes, best_class(out, row, r->task->class_count));
}

/* Stops at the last sample rather than ask for the end, so that only calibration warns about
 * truncated text. */
static qrt_status run_pass(const runner *r, bool first, double *seconds, qrt_error *error)
{
    batches_rewind(r->source);
    *seconds = 0;
    for (size_t done = 0; done < r->result->samples;) {
        batch b;
        TRY(interrupt_check(error));
        TRY(batches_next(r->source, &b, error));
        if (first && done == 0) /* untimed, since a first run also sets the request up */
            TRY(request_run_with(r->request, b.inputs, b.input_count, error));
        const double start = system_seconds();
        TRY(request_run_with(r->request, b.inputs, b.input_count, error));
        *seconds += system_seconds() - start;
        done += b.samples;
        if (first) {
            keep_answers(r, &b);
            progress_show("Timing", done, r->result->samples);
        }
    }
    return QRT_OK;
}

static qrt_status time_passes(const runner *r, qrt_error *error)
{
    const double start = system_seconds();
    double best;
    TRY(run_pass(r, true, &best, error));
    while (system_seconds() - start < least_seconds) {
        double seconds;
        TRY(run_pass(r, false, &seconds, error));
        best = fmin(best, seconds);
    }
    r->result->seconds_per_sample = best / (double)r->result->samples;
    return QRT_OK;
}

qrt_status spot_check_run(arena *a, const graph *g, const task *t, const dataset *data,
                          const session_options *options, spot_check *result, qrt_error *error)
{
    task one_at_a_time = *t;
    one_at_a_time.batch = 1;
    runner r = {.arena = a, .task = &one_at_a_time, .result = result};
    arena *scratch = arena_create(a);
    qrt_session *session;
    TRY(calibration_open(scratch, r.task, data, CHECKED_SAMPLES, &r.source, error));
    TRY(session_create(scratch, g, options, &session, error));
    TRY(request_create(scratch, session, &r.request, error));
    *result = (spot_check){.samples = batches_sample_count(r.source)};
    TRY(time_passes(&r, error));
    result->device = arena_printf(a, "%s", session_device(session));
    arena_destroy(scratch);
    return QRT_OK;
}

qrt_status spot_check_compare(const spot_check *before, const spot_check *after,
                              spot_check_difference *difference, qrt_error *error)
{
    if (before->answers.count != after->answers.count ||
        before->classes.count != after->classes.count)
        return FAIL(error, QRT_INVALID, "its output has another shape than the original's");
    double signal = 0, noise = 0;
    for (size_t i = 0; i < before->answers.count; i++) {
        const double expected = before->answers.items[i], got = after->answers.items[i];
        if (!isfinite(expected))
            continue;
        if (!isfinite(got))
            return FAIL(error, QRT_INVALID, "it gives %g where the original gives %g", got,
                        expected);
        signal += expected * expected;
        noise += (got - expected) * (got - expected);
    }
    size_t agreeing = 0;
    for (size_t i = 0; i < before->classes.count; i++)
        agreeing += before->classes.items[i] == after->classes.items[i];
    difference->relative_error = noise > 0 ? sqrt(noise / signal) : 0;
    difference->agreement =
        before->classes.count ? (double)agreeing / (double)before->classes.count : NAN;
    return QRT_OK;
}
