/* predict_vectors. Batches finish out of order within a window, so each sample's numbers wait in a
 * ring of a window's size until all earlier samples have been delivered. */
#include "tasks/predict.h"

#include <math.h>

typedef struct predictor {
    const task_run *run;
    vector_steps steps;
    size_t window, width;
    float *values; /* [window, width] */
    bool *ready;   /* [window] */
    size_t delivered;
} predictor;

static double *read_row(arena *a, const task *t, const batch *b, const qrt_tensor *output,
                        size_t row)
{
    (void)b;
    double *numbers = ARENA_NEW(a, double, t->width);
    for (size_t i = 0; i < t->width; i++)
        numbers[i] = element_real(output->data, output->type, (int64_t)(row * t->width + i));
    return numbers;
}

static qrt_status collect(predictor *p, arena *scratch, const batch *b, qrt_error *error)
{
    const task *t = p->run->task;
    const qrt_tensor *output;
    TRY(run_output(p->run, b, &output, error));
    for (size_t row = 0; row < b->samples; row++) {
        double *numbers = (p->steps.read ? p->steps.read : read_row)(scratch, t, b, output, row);
        if (p->steps.activate && !t->activated)
            p->steps.activate(numbers, p->width);
        const size_t slot = b->indices[row] % p->window;
        float *values = p->values + slot * p->width;
        for (size_t i = 0; i < p->width; i++) {
            values[i] = (float)numbers[i];
            if (!isfinite(values[i]))
                return fail_not_finite(p->run, b->indices[row], t->output_name, error);
        }
        p->ready[slot] = true;
    }
    return QRT_OK;
}

static qrt_status deliver(predictor *p, arena *scratch, qrt_error *error)
{
    for (; p->ready[p->delivered % p->window]; p->delivered++) {
        const size_t slot = p->delivered % p->window;
        p->ready[slot] = false;
        prediction answer = {p->delivered, .values = p->values + slot * p->width,
                             .count = p->width};
        if (p->steps.decide)
            TRY(p->steps.decide(scratch, p->run, &answer, error));
        TRY(run_deliver(p->run, answer, error));
    }
    return QRT_OK;
}

qrt_status predict_vectors(const task_run *run, vector_steps steps, qrt_error *error)
{
    predictor p = {run, steps, batches_window(run->batches), .width = run->task->width};
    p.values = ARENA_NEW(run->arena, float, (p.window * p.width));
    p.ready = ARENA_NEW(run->arena, bool, p.window);
    for (;;) {
        batch b;
        TRY(run_next_batch(run, &b, error));
        if (b.samples == 0)
            return QRT_OK;
        arena *scratch = arena_create(run->arena);
        TRY(collect(&p, scratch, &b, error));
        TRY(deliver(&p, scratch, error));
        arena_destroy(scratch);
    }
}

void describe_values(arena *a, const task *t, const prediction *p, char_list *lines)
{
    (void)t;
    for (size_t i = 0; i < p->count; i++)
        chars_printf(a, lines, "%g%c", p->values[i], i + 1 < p->count ? ' ' : '\n');
}
