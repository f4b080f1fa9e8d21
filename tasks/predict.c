/* Batches finish out of order within a window, so answers wait in a ring of a window's size. */
#include "tasks/answer/spans.h"
#include "tasks/batch.h"
#include "tasks/generation/texts.h"

#include <math.h>

typedef struct predictor {
    arena *arena;
    const task *task;
    const dataset *data;
    size_t window;
    float *values; /* [window, width] */
    bool *ready;   /* [window] */
    double *sums;  /* [width] */
    size_t delivered;
} predictor;

static size_t index_of_greatest(const float *values, size_t count)
{
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        if (values[i] > values[best])
            best = i;
    return best;
}

static void softmax(double *values, size_t count)
{
    double greatest = values[0];
    for (size_t i = 1; i < count; i++)
        greatest = fmax(greatest, values[i]);
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        values[i] = exp(values[i] - greatest);
        sum += values[i];
    }
    for (size_t i = 0; i < count; i++)
        values[i] /= sum;
}

static void activate(const task *t, double *values)
{
    if (t->kind == TASK_CLASSIFICATION)
        softmax(values, t->width);
    for (size_t i = 0; t->kind == TASK_MULTI_LABEL && i < t->width; i++)
        values[i] = 1 / (1 + exp(-values[i]));
}

/* The mean of a row's vectors at its real positions; or the row itself, where it is one vector. */
static void read_row(const predictor *p, const batch *b, const qrt_tensor *output, size_t row)
{
    size_t width = p->task->width;
    size_t length = p->task->per_token ? (size_t)output->shape[1] : 1;
    size_t used = 0;
    memset(p->sums, 0, width * sizeof *p->sums);
    for (size_t position = row * length; position < (row + 1) * length; position++) {
        if (p->task->per_token && b->real && !b->real[position])
            continue;
        for (size_t i = 0; i < width; i++)
            p->sums[i] += element_real(output->data, output->type, (int64_t)(position * width + i));
        used++;
    }
    for (size_t i = 0; used > 1 && i < width; i++)
        p->sums[i] /= (double)used;
}

static qrt_status check_shape(const task *t, const batch *b, const qrt_tensor *output,
                              qrt_error *error)
{
    bool by_token = !t->per_token || !b->real || output->shape[1] == (int64_t)b->length;
    if (output->shape[0] == (int64_t)b->rows && by_token)
        return QRT_OK;
    return FAIL(error, QRT_INVALID, "%s: the output \"%s\" has shape %s, not a row for each %s",
                t->source, t->output_name, shape_text(output->shape, output->rank).text,
                by_token ? "sample" : "token");
}

static qrt_status collect(predictor *p, const batch *b, const qrt_tensor *output, qrt_error *error)
{
    const task *t = p->task;
    TRY(check_shape(t, b, output, error));
    for (size_t row = 0; row < b->samples; row++) {
        read_row(p, b, output, row);
        if (!t->activated)
            activate(t, p->sums);
        size_t slot = b->indices[row] % p->window;
        float *values = p->values + slot * t->width;
        for (size_t i = 0; i < t->width; i++) {
            values[i] = (float)p->sums[i];
            if (!isfinite(values[i]))
                return FAIL(error, QRT_INVALID, "%s: the model's output \"%s\" is not finite",
                            dataset_place(p->arena, p->data, b->indices[row]), t->output_name);
        }
        p->ready[slot] = true;
    }
    return QRT_OK;
}

static qrt_status deliver(predictor *p, prediction_sink sink, void *user, qrt_error *error)
{
    size_t width = p->task->width;
    for (; p->ready[p->delivered % p->window]; p->delivered++) {
        size_t slot = p->delivered % p->window;
        const float *values = p->values + slot * width;
        p->ready[slot] = false;
        prediction answer = {.index = p->delivered,
                             .values = values,
                             .count = width,
                             .best = index_of_greatest(values, width)};
        TRY(sink(user, &answer, error));
    }
    return QRT_OK;
}

static qrt_status run_all(predictor *p, qrt_request *request, prediction_sink sink, void *user,
                          qrt_error *error)
{
    batch_source *source;
    TRY(batches_open(p->arena, p->task, p->data, &source, error));
    p->window = batches_window(source);
    p->values = ARENA_NEW(p->arena, float, p->window * p->task->width);
    p->ready = ARENA_NEW(p->arena, bool, p->window);
    p->sums = ARENA_NEW(p->arena, double, p->task->width);
    for (;;) {
        batch b;
        TRY(batches_next(source, &b, error));
        if (b.samples == 0)
            return QRT_OK;
        TRY(request_run_with(request, b.inputs, b.input_count, error));
        TRY(collect(p, &b, qrt_request_output(request, p->task->output), error));
        TRY(deliver(p, sink, user, error));
    }
}

qrt_status task_predict(arena *a, const task *t, qrt_request *request, const dataset *data,
                        prediction_sink sink, void *user, qrt_error *error)
{
    TRY(task_check_runnable(t, error));
    if (t->kind == TASK_GENERATION)
        return texts_generate(a, t, request, data, NULL, sink, user, error);
    predictor p = {.arena = arena_create(a), .task = t, .data = data};
    qrt_status status = t->kind == TASK_QUESTION_ANSWERING
                            ? answers_predict(p.arena, t, request, data, sink, user, error)
                            : run_all(&p, request, sink, user, error);
    arena_destroy(p.arena);
    return status;
}
