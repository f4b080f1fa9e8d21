#include "tasks/predict.h"

qrt_status task_predict(arena *a, task_run run, qrt_error *error)
{
    const task_type *type = run.task->type;
    TRY(task_check_runnable(run.task, error));
    if (type->check_data)
        TRY(type->check_data(run.task, run.data, error));
    run.arena = arena_create(a);
    qrt_status status = batches_open(run.arena, run.task, run.data, run.pass, &run.batches, error);
    if (status == QRT_OK)
        status = type->predict(&run, error);
    arena_destroy(run.arena);
    return status;
}

qrt_status run_next_batch(const task_run *run, batch *b, qrt_error *error)
{
    return batches_run_next(run->batches, run->request, b, error);
}

qrt_status run_deliver(const task_run *run, prediction p, qrt_error *error)
{
    p.input_truncated = batches_truncated(run->batches, p.index);
    return run->sink ? run->sink(run->user, &p, error) : QRT_OK;
}

qrt_status fail_not_finite(const task_run *run, size_t index, const char *output, qrt_error *error)
{
    return FAIL(error, QRT_INVALID, "%s: the model's output \"%s\" is not finite",
                dataset_place(run->arena, run->data, index), output);
}

qrt_status run_output(const task_run *run, const batch *b, const qrt_tensor **output,
                      qrt_error *error)
{
    const task *t = run->task;
    const qrt_tensor *found = *output = qrt_request_output(run->request, t->output);
    const bool tokens_fit = !t->per_token || !b->real || found->shape[1] == (int64_t)b->length;
    if (found->shape[0] == (int64_t)b->rows && tokens_fit)
        return QRT_OK;
    return FAIL(error, QRT_INVALID, "%s: the output \"%s\" has shape %s, not a row for each %s",
                t->source, t->output_name, shape_text(found->shape, found->rank).text,
                tokens_fit ? "sample" : "token");
}
