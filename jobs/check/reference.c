#include "jobs/check/reference.h"

#include "core/base/order.h"
#include "core/base/system.h"
#include "jobs/feed.h"

#include <math.h>
#include <stdlib.h>

#define MOST_BYTES ((size_t)64 << 20)

/* A repair runs the worst samples about thirty times. Their size roughly bounds that cost. */
#define MOST_WORST_BYTES ((size_t)4 << 20)
enum { MOST_WORST_RUNS = 8 };

/* A request's first run includes its setup, so a lone run is repeated for timing. */
static qrt_status timed_run(arena *a, const task *t, qrt_request *request, const batch *b,
                            bool has_other_runs, double *seconds, qrt_error *error)
{
    if (!has_other_runs)
        TRY(batch_run(a, t, b, request, error));
    const double start = system_seconds();
    TRY(batch_run(a, t, b, request, error));
    *seconds = system_seconds() - start;
    return QRT_OK;
}

/* ---- Recording ---- */

static void keep_batch(arena *a, const batch *b, reference_run *run)
{
    named_tensor *inputs = arena_copy(a, b->inputs, b->input_count * sizeof *inputs);
    for (size_t i = 0; i < b->input_count; i++) {
        tensor *t = &inputs[i].tensor;
        t->data = arena_copy(a, t->data, tensor_bytes(t));
        run->bytes += tensor_bytes(t);
    }
    run->batch = *b;
    run->batch.inputs = inputs;
    run->batch.indices = arena_copy(a, b->indices, b->samples * sizeof *b->indices);
    run->batch.real = b->real ? arena_copy(a, b->real, b->rows * b->length) : NULL;
    if (b->whole_mask)
        run->batch.whole_mask = arena_copy(a, b->whole_mask, b->mask_rows * b->length);
    run->batch.excerpts = NULL;
}

static qrt_status record_batches(arena *a, const feed *f, bool *recorded, qrt_request *request,
                                 reference *r, qrt_error *error)
{
    for (size_t used = 0; used < MOST_BYTES;) {
        batch b;
        TRY(feed_progress(f, r->samples, error));
        TRY(batches_next(f->source, &b, error));
        if (b.samples == 0)
            break;
        reference_run run = {.outputs = ARENA_NEW(a, sample_outputs, b.samples)};
        TRY(timed_run(a, r->task, request, &b, batches_sample_count(f->source) > 1, &run.seconds,
                      error));
        keep_batch(a, &b, &run);
        for (size_t row = 0; row < b.samples; row++) {
            run.outputs[row] = sample_read(a, r->task, request, &b, row);
            run.bytes += run.outputs[row].bytes;
            r->samples += !recorded[b.indices[row]];
            recorded[b.indices[row]] = true;
        }
        LIST_PUSH(a, r->runs, run);
        used += run.bytes;
    }
    return QRT_OK;
}

qrt_status reference_record(arena *a, const subject *s, qrt_request *request,
                            const job_options *options, reference *result, qrt_error *error)
{
    arena *scratch = arena_create(a);
    pass_options pass = single_sample_pass(s->task, "Running the original");
    pass.batch = s->task->fixed_batch ? s->task->fixed_batch : pass.batch;
    *result = (reference){.task = s->task};
    feed f;
    qrt_status status = feed_open(scratch, s, s->data->count, options, pass, &f, error);
    if (status == QRT_OK)
        status =
            record_batches(a, &f, ARENA_NEW(scratch, bool, s->data->count), request, result, error);
    arena_destroy(scratch);
    return status;
}

/* ---- Replaying ---- */

/* For one output. */
typedef struct finite_tally {
    size_t numbers, lost; /* lost: finite in the original but not in the other model */
} finite_tally;

static size_t count_not_finite(const sample_output *output)
{
    size_t count = 0;
    for (size_t i = 0; i < output->count; i++)
        count += !isfinite(output->numbers[i]);
    return count;
}

/* Where the model chooses the shape, the numbers of two models are in different places. */
static size_t count_lost(const sample_output *before, const sample_output *after)
{
    if (before->form.kind != FORM_FIXED)
        return count_not_finite(before) == 0 ? count_not_finite(after) : 0;
    size_t lost = 0;
    for (size_t i = 0; before->count == after->count && i < before->count; i++)
        lost += isfinite(before->numbers[i]) && !isfinite(after->numbers[i]);
    return lost;
}

/* Adds to each output's tally. Returns whether every finite number of the sample stayed finite. */
static bool stays_finite(const sample_outputs *original, const sample_outputs *got,
                         finite_tally *tallies)
{
    size_t lost_in_total = 0;
    for (size_t i = 0; i < least_size(original->outputs.count, got->outputs.count); i++) {
        const sample_output *before = &original->outputs.items[i], *after = &got->outputs.items[i];
        const size_t lost = count_lost(before, after);
        tallies[i].numbers += greatest_size(before->count, after->count);
        tallies[i].lost += lost;
        lost_in_total += lost;
    }
    return lost_in_total == 0;
}

static qrt_status add_run(arena *a, const task *t, const reference_run *run,
                          const qrt_request *request, difference_meter *meter,
                          finite_tally *tallies, double *worst, qrt_error *error)
{
    arena *scratch = arena_create(a);
    for (size_t row = 0; row < run->batch.samples; row++) {
        const sample_outputs got = sample_read(scratch, t, request, &run->batch, row);
        if (!stays_finite(&run->outputs[row], &got, tallies)) {
            *worst = INFINITY;
            continue;
        }
        TRY(difference_add(meter, &run->outputs[row], &got, error));
        *worst = fmax(*worst, difference_latest_error(meter));
    }
    arena_destroy(scratch);
    return QRT_OK;
}

/* Records the first output that is no longer finite. Returns false if there is none. */
static bool record_non_finite(arena *a, const reference *r, const finite_tally *tallies,
                              replay *result)
{
    const sample_outputs *first = r->runs.items->outputs;
    for (size_t i = 0; i < first->outputs.count; i++) {
        if (tallies[i].lost == 0)
            continue;
        result->non_finite = arena_printf(a, "%s", first->outputs.items[i].name);
        result->non_finite_share = (double)tallies[i].lost / (double)tallies[i].numbers;
        result->difference = difference_unknown("an output is not finite");
        result->difference.samples = r->samples;
        return true;
    }
    return false;
}

/* Of two runs this takes the faster, so that a slow first run does not count. */
static double lower_median(double *seconds, size_t count)
{
    qsort(seconds, count, sizeof *seconds, doubles_ascending);
    return seconds[(count - 1) / 2];
}

qrt_status reference_replay(arena *a, const reference *r, qrt_request *request,
                            const job_options *options, const char *stage, replay *result,
                            qrt_error *error)
{
    const size_t count = r->runs.count;
    *result = (replay){.errors = ARENA_NEW(a, double, count)};
    arena *scratch = arena_create(a);
    difference_meter *meter = difference_open(scratch, r->task);
    finite_tally *tallies = ARENA_NEW(scratch, finite_tally, r->runs.items->outputs->outputs.count);
    double *before = ARENA_NEW(scratch, double, count), *after = ARENA_NEW(scratch, double, count);
    for (size_t i = 0; i < count; i++) {
        const reference_run *run = &r->runs.items[i];
        TRY(job_progress(options, stage, i, count, error));
        TRY(timed_run(scratch, r->task, request, &run->batch, r->samples > 1, &after[i], error));
        TRY(add_run(scratch, r->task, run, request, meter, tallies, &result->errors[i], error));
        before[i] = run->seconds;
    }
    if (!record_non_finite(a, r, tallies, result))
        result->difference = difference_finish(a, meter, r->samples);
    result->seconds[0] = lower_median(before, count);
    result->seconds[1] = lower_median(after, count);
    arena_destroy(scratch);
    const char *mismatch = result->non_finite ? NULL : result->difference.mismatch;
    return mismatch ? FAIL(error, QRT_INVALID, "%s", mismatch) : QRT_OK;
}

/* ---- Parts ---- */

reference reference_worst(arena *a, const reference *r, const replay *seen)
{
    reference result = {.task = r->task};
    double *errors = arena_copy(a, seen->errors, r->runs.count * sizeof *errors);
    const size_t most = least_size(r->runs.count, MOST_WORST_RUNS);
    for (size_t used = 0; result.runs.count < most && used < MOST_WORST_BYTES;) {
        size_t worst = 0;
        for (size_t i = 1; i < r->runs.count; i++)
            worst = errors[i] > errors[worst] ? i : worst;
        errors[worst] = -1;
        LIST_PUSH(a, result.runs, r->runs.items[worst]);
        result.samples += r->runs.items[worst].batch.samples;
        used += r->runs.items[worst].bytes;
    }
    return result;
}

batch_source *reference_batches(arena *a, const reference *r)
{
    batch *batches = ARENA_NEW(a, batch, r->runs.count);
    for (size_t i = 0; i < r->runs.count; i++)
        batches[i] = r->runs.items[i].batch;
    return batches_listed(a, r->task, batches, r->runs.count);
}
