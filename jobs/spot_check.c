#include "jobs/spot_check.h"

#include "core/base/order.h"
#include "core/base/system.h"

#include <math.h>

enum { CHECKED_SAMPLES = 8, TIMED_SAMPLES = 4, TIMED_GENERATIONS = 2, MOST_PASSES = 16 };

/* A quick model is run over the samples again until it has had this long, or MOST_PASSES. */
static const double least_seconds = 0.25;

/* ---- Timing ---- */

typedef struct timer {
    subject subject;
    qrt_request *request;
    batch_source *source; /* NULL for a model that generates */
} timer;

static qrt_status discard(void *user, const prediction *p, qrt_error *error)
{
    (void)user, (void)p, (void)error;
    return QRT_OK;
}

static qrt_status time_generating(arena *a, const timer *t, double *seconds, qrt_error *error)
{
    dataset first_few = *t->subject.data;
    first_few.count = least_size(first_few.count, TIMED_GENERATIONS);
    const double start = system_seconds();
    TRY(task_predict(a, t->subject.task, t->request, &first_few, discard, NULL, error));
    *seconds = (system_seconds() - start) / (double)first_few.count;
    return QRT_OK;
}

static qrt_status time_running(const timer *t, bool first_pass, double *seconds, qrt_error *error)
{
    double total = 0;
    batches_rewind(t->source);
    for (size_t done = 0;; done++) {
        batch b;
        TRY(batches_next(t->source, &b, error));
        if (b.samples == 0)
            break;
        if (first_pass && done == 0) /* untimed, since a first run also sets the request up */
            TRY(request_run_with(t->request, b.inputs, b.input_count, error));
        const double start = system_seconds();
        TRY(request_run_with(t->request, b.inputs, b.input_count, error));
        total += system_seconds() - start;
    }
    *seconds = total / (double)batches_sample_count(t->source);
    return QRT_OK;
}

static qrt_status time_passes(arena *a, subject s, const job_options *options, double *best,
                              qrt_error *error)
{
    task *one_at_a_time = task_watched(a, s.task, options, "Timing");
    one_at_a_time->batch = 1;
    one_at_a_time->quiet = true;
    timer t = {.subject = {s.graph, one_at_a_time, s.data}};
    qrt_session *session;
    if (graph_is_seq2seq(s.graph)) {
        TRY(task_request(a, s.graph, &options->session, &session, &t.request, error));
    } else {
        TRY(raw_request(a, &s, &options->session, &session, &t.request, error));
        TRY(calibration_open(a, one_at_a_time, s.data, TIMED_SAMPLES, &t.source, error));
    }
    const double start = system_seconds();
    *best = INFINITY;
    for (int pass = 0;
         pass == 0 || (pass < MOST_PASSES && system_seconds() - start < least_seconds); pass++) {
        double seconds = 0;
        TRY(t.source ? time_running(&t, pass == 0, &seconds, error)
                     : time_generating(a, &t, &seconds, error));
        *best = fmin(*best, seconds);
    }
    return QRT_OK;
}

/* One model at a time, so that neither pushes the other's weights out of the caches. */
static qrt_status time_sample(arena *a, subject s, const job_options *options, double *seconds,
                              qrt_error *error)
{
    arena *scratch = arena_create(a);
    const qrt_status status = time_passes(scratch, s, options, seconds, error);
    arena_destroy(scratch);
    return status;
}

/* ---- With no data ---- */

/* Also runs the original, since only that shows whether the samples suit it. */
static qrt_status try_made_up(arena *a, const model *m, const job_options *options, subject *s,
                              double *seconds, qrt_error *error)
{
    TRY(made_up_subject(a, m, &options->task, s, error));
    return time_sample(a, *s, options, seconds, error);
}

static qrt_status only_compile(arena *a, const graph *written, const job_options *options,
                               spot_check *result, qrt_error *error)
{
    qrt_session *session;
    TRY(session_create(a, written, &options->session, &session, error));
    result->difference = (output_difference){
        .device = session_device(session), .relative_error = NAN, .agreement = NAN};
    result->seconds_before = result->seconds_after = NAN;
    return QRT_OK;
}

qrt_status spot_check_run(arena *a, const model *original, const graph *written, const task *t,
                          const dataset *data, const job_options *options, spot_check *result,
                          qrt_error *error)
{
    subject before = {original->graph, t, data};
    *result = (spot_check){.made_up = !data};
    const qrt_status status =
        data ? time_sample(a, before, options, &result->seconds_before, error)
             : try_made_up(a, original, options, &before, &result->seconds_before, error);
    if (!data && status != QRT_OK && status != QRT_CANCELLED) {
        log_warning("the result was loaded but not run, which needs --data: %s", error->message);
        return only_compile(a, written, options, result, error);
    }
    TRY(status);
    const subject pair[2] = {before, {written, before.task, before.data}};
    TRY(time_sample(a, pair[1], options, &result->seconds_after, error));
    TRY(outputs_compare(a, pair, CHECKED_SAMPLES, options, "Checking", &result->difference, error));
    if (result->difference.mismatch)
        return FAIL(error, QRT_INVALID, "%s", result->difference.mismatch);
    if (!data)
        result->difference.agreement = NAN;
    return QRT_OK;
}
