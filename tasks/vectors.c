/* Batches finish out of order within a window, so answers wait in a ring of a window's size. */
#include "core/ops/math/activation.h"
#include "tasks/answer/spans.h"
#include "tasks/batching/batch.h"
#include "tasks/entities/tagging.h"
#include "tasks/generate/texts.h"
#include "tasks/metrics/probabilities.h"

#include <math.h>

typedef struct predictor {
    arena *arena;
    const task *task;
    const dataset *data;
    size_t window;
    float *values; /* [window, width] */
    bool *ready;   /* [window] */
    double *work;  /* for one sample's numbers */
    size_t delivered;
} predictor;

static void activate(const task *t, double *values)
{
    if (t->kind == TASK_CLASSIFICATION)
        softmax(values, t->width);
    for (size_t i = 0; t->kind == TASK_MULTI_LABEL && i < t->width; i++)
        values[i] = sigmoid(values[i]);
}

/* The row itself where it is one vector, and else its tokens' vectors, pooled. */
static double *read_row(const predictor *p, const batch *b, const qrt_tensor *output, size_t row)
{
    const task *t = p->task;
    if (!t->per_token) {
        for (size_t i = 0; i < t->width; i++)
            p->work[i] = element_real(output->data, output->type, (int64_t)(row * t->width + i));
        return p->work;
    }
    const size_t length = (size_t)output->shape[1];
    const size_t row_bytes = length * t->pooling.token_width * type_bytes(output->type);
    const token_vectors tokens = {(const char *)output->data + row * row_bytes, output->type,
                                  length, b->real ? b->real + row * length : NULL,
                                  t->prefix_tokens};
    return pooling_apply(&t->pooling, &tokens, p->work);
}

static qrt_status collect(predictor *p, const batch *b, const qrt_tensor *output, qrt_error *error)
{
    const task *t = p->task;
    TRY(batch_check_output(t, b, output, error));
    for (size_t row = 0; row < b->samples; row++) {
        double *numbers = read_row(p, b, output, row);
        if (!t->activated)
            activate(t, numbers);
        size_t slot = b->indices[row] % p->window;
        float *values = p->values + slot * t->width;
        for (size_t i = 0; i < t->width; i++) {
            values[i] = (float)numbers[i];
            if (!isfinite(values[i]))
                return fail_not_finite(p->arena, p->data, b->indices[row], t->output_name, error);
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
    p->work = ARENA_NEW(p->arena, double,
                        p->task->per_token ? 2 * p->task->pooling.widest : p->task->width);
    for (;;) {
        batch b;
        TRY(batches_run_next(source, request, &b, error));
        if (b.samples == 0)
            return QRT_OK;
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
                        : t->kind == TASK_TOKEN_CLASSIFICATION
                            ? entities_predict(p.arena, t, request, data, sink, user, error)
                            : run_all(&p, request, sink, user, error);
    arena_destroy(p.arena);
    return status;
}
