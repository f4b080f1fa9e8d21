/* predict_vectors, for the types whose answer is one row of numbers. */
#include "tasks/predict.h"

#include <math.h>

static double *read_numbers(const task_run *run, const batch_row *r, const qrt_tensor *output)
{
    const size_t width = run->task->width;
    double *numbers = ARENA_NEW(r->scratch, double, width);
    for (size_t i = 0; i < width; i++)
        numbers[i] = element_real(output->data, output->type, (int64_t)(r->row * width + i));
    return numbers;
}

static qrt_status set_values(const task_run *run, const batch_row *r, const double *numbers,
                             qrt_error *error)
{
    const task *t = run->task;
    float *values = ARENA_NEW(r->arena, float, t->width);
    for (size_t i = 0; i < t->width; i++) {
        values[i] = (float)numbers[i];
        if (!isfinite(values[i]))
            return fail_not_finite(run, r->index, t->output_name, error);
    }
    r->answer->values = values;
    r->answer->count = t->width;
    return QRT_OK;
}

static qrt_status read_vector(const task_run *run, const batch_row *r, qrt_error *error)
{
    const task *t = run->task;
    const vector_steps *steps = r->user;
    const qrt_tensor *output;
    TRY(run_output(run, &output, error));
    double *numbers = read_numbers(run, r, output);
    if (steps->activate && !t->activated)
        steps->activate(numbers, t->width);
    TRY(set_values(run, r, numbers, error));
    if (steps->decide)
        TRY(steps->decide(r->arena, run, r->answer, error));
    if (!steps->restate)
        return QRT_OK;
    numbers = read_numbers(run, r, output);
    steps->restate(t, numbers, t->width);
    return set_values(run, r, numbers, error);
}

qrt_status predict_vectors(const task_run *run, vector_steps steps, qrt_error *error)
{
    return predict_rows(run, read_vector, &steps, error);
}

void describe_values(arena *a, const task *t, const prediction *p, char_list *lines)
{
    (void)t;
    for (size_t i = 0; i < p->count; i++)
        chars_printf(a, lines, "%g%c", p->values[i], i + 1 < p->count ? ' ' : '\n');
}
