#include "jobs/outputs.h"

#include "core/base/system.h"

#include <math.h>

typedef struct side {
    subject subject;
    feed feed; /* with no source if it is given the other side's batches */
    qrt_request *request;
    batch batch;
    LIST(float) numbers; /* of one sample */
} side;

typedef struct sums {
    double first, second, product, error; /* of squares and products */
    size_t numbers, agreeing;
} sums;

qrt_status raw_request(arena *a, const subject *s, const session_options *options,
                       qrt_session **session, qrt_request **request, qrt_error *error)
{
    session_options own = *options;
    own.padded_outputs_unspecified = s->task->kind != TASK_OTHER && !graph_is_seq2seq(s->graph);
    TRY(session_create(a, s->graph, &own, session, error));
    return request_create(a, *session, request, error);
}

/* ---- One sample ---- */

/* An output that has no row for each sample goes whole to the first. */
static void gather_output(arena *a, side *s, size_t index, size_t row)
{
    const batch *b = &s->batch;
    const qrt_tensor *output = qrt_request_output(s->request, index);
    const bool by_row = output->rank > 0 && output->shape[0] == (int64_t)b->rows;
    const bool may_follow_tokens =
        output->rank > 2 || (output->rank == 2 && s->subject.task->kind == TASK_QUESTION_ANSWERING);
    const bool by_token =
        by_row && b->real && may_follow_tokens && output->shape[1] == (int64_t)b->length;
    if (!by_row && row > 0)
        return;
    const size_t count = (size_t)shape_count(output->shape, output->rank) / (by_row ? b->rows : 1);
    const size_t positions = by_token ? b->length : 1;
    LIST_RESERVE(a, s->numbers, s->numbers.count + count);
    for (size_t position = row * positions; position < (row + 1) * positions; position++) {
        const size_t width = count / positions;
        for (size_t i = 0; i < width && (!by_token || b->real[position]); i++)
            s->numbers.items[s->numbers.count++] =
                (float)element_real(output->data, output->type, (int64_t)(position * width + i));
    }
}

static void gather(arena *a, side *s, size_t row)
{
    const task *t = s->subject.task;
    s->numbers.count = 0;
    gather_output(a, s, t->output, row);
    if (t->kind == TASK_QUESTION_ANSWERING && t->end_output != t->output)
        gather_output(a, s, t->end_output, row);
}

static qrt_status add_sample(const side sides[2], sums *s, output_difference *result,
                             qrt_error *error)
{
    const float *first = sides[0].numbers.items, *second = sides[1].numbers.items;
    size_t best[2] = {0};
    for (size_t i = 0; i < sides[0].numbers.count; i++) {
        const double expected = first[i], got = second[i];
        best[0] = first[i] > first[best[0]] ? i : best[0];
        best[1] = second[i] > second[best[1]] ? i : best[1];
        if (!isfinite(expected))
            continue;
        if (!isfinite(got))
            return FAIL(error, QRT_INVALID, "it gives %g where the original gives %g", got,
                        expected);
        s->first += expected * expected;
        s->second += got * got;
        s->product += expected * got;
        s->error += (got - expected) * (got - expected);
        s->numbers++;
        if (fabs(got - expected) > result->max_error)
            result->max_error = fabs(got - expected);
    }
    s->agreeing += best[0] == best[1];
    result->samples++;
    return QRT_OK;
}

/* ---- All of them ---- */

/* Models that fix different shapes would cut the data into different batches. */
static qrt_status open_sides(arena *a, side sides[2], size_t samples, const job_options *options,
                             const char *stage, qrt_session **session, qrt_error *error)
{
    const task *first = sides[0].subject.task, *second = sides[1].subject.task;
    const bool alike = first->fixed_batch == second->fixed_batch &&
                       first->fixed_length == second->fixed_length &&
                       first->independence.batches == second->independence.batches;
    for (side *s = sides; s < sides + 2; s++) {
        task *own = arena_copy(a, s->subject.task, sizeof *own);
        own->batch = alike ? own->batch : 1;
        own->quiet = true;
        s->subject.task = own;
        if (s == sides || !graph_is_seq2seq(s->subject.graph))
            TRY(feed_open(a, &s->subject, samples, options, stage, &s->feed, error));
        TRY(raw_request(a, &s->subject, &options->session, session, &s->request, error));
    }
    return QRT_OK;
}

static qrt_status run_batch(side sides[2], output_difference *result, qrt_error *error)
{
    for (size_t i = 0; i < 2; i++) {
        batch *b = &sides[i].batch;
        *b = sides[0].batch;
        if (sides[i].feed.source)
            TRY(batches_next(sides[i].feed.source, b, error));
        const double start = system_seconds();
        if (b->samples > 0)
            TRY(request_run_with(sides[i].request, b->inputs, b->input_count, error));
        result->seconds[i] += system_seconds() - start;
    }
    const batch *first = &sides[0].batch, *second = &sides[1].batch;
    if (first->samples != second->samples ||
        (first->samples > 0 &&
         memcmp(first->indices, second->indices, first->samples * sizeof *first->indices) != 0))
        result->mismatch = "the models split the text into different tokens";
    return QRT_OK;
}

static qrt_status add_batches(arena *a, side sides[2], sums *s, output_difference *result,
                              qrt_error *error)
{
    do {
        TRY(feed_progress(&sides[0].feed, result->samples, error));
        TRY(run_batch(sides, result, error));
        for (size_t row = 0; row < sides[0].batch.samples && !result->mismatch; row++) {
            gather(a, &sides[0], row);
            gather(a, &sides[1], row);
            if (sides[0].numbers.count != sides[1].numbers.count)
                result->mismatch = "the outputs have different shapes";
            else
                TRY(add_sample(sides, s, result, error));
        }
    } while (sides[0].batch.samples > 0 && !result->mismatch);
    return QRT_OK;
}

static void conclude(const sums *s, task_kind kind, output_difference *result)
{
    if (result->mismatch) {
        result->cosine = result->rms_error = result->max_error = NAN;
        result->relative_error = result->agreement = NAN;
        return;
    }
    const double lengths = sqrt(s->first) * sqrt(s->second);
    result->cosine = s->error == 0 ? 1 : lengths > 0 ? fmin(s->product / lengths, 1) : 0;
    result->rms_error = s->error > 0 ? sqrt(s->error / (double)s->numbers) : 0;
    result->relative_error = s->error > 0 ? sqrt(s->error / s->first) : 0;
    result->agreement =
        kind == TASK_CLASSIFICATION ? (double)s->agreeing / (double)result->samples : NAN;
}

qrt_status outputs_compare(arena *a, const subject pair[2], size_t samples,
                           const job_options *options, const char *stage, output_difference *result,
                           qrt_error *error)
{
    arena *scratch = arena_create(a);
    side sides[2] = {{.subject = pair[0]}, {.subject = pair[1]}};
    sums s = {0};
    qrt_session *session = NULL;
    *result = (output_difference){0};
    qrt_status status = open_sides(scratch, sides, samples, options, stage, &session, error);
    if (status == QRT_OK) {
        result->device = arena_printf(a, "%s", session_device(session));
        status = add_batches(scratch, sides, &s, result, error);
    }
    conclude(&s, pair[0].task->kind, result);
    if (status == QRT_OK && !result->mismatch) /* so far, each window of a question has counted */
        result->samples = batches_sample_count(sides[0].feed.source);
    arena_destroy(scratch);
    return status;
}
