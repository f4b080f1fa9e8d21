#include "tasks/predict.h"

#include "core/base/order.h"

qrt_status task_predict(arena *a, task_run run, qrt_error *error)
{
    const task_type *type = run.task->type;
    TRY(task_check_runnable(run.task, error));
    if (type->check_data)
        TRY(type->check_data(run.task, run.data, error));
    run.arena = arena_create(a);
    run.batch = &(batch){0};
    qrt_status status = batches_open(run.arena, run.task, run.data, run.pass, &run.batches, error);
    if (status == QRT_OK)
        status = type->predict(&run, error);
    arena_destroy(run.arena);
    return status;
}

/* Batches are sorted by length within a window of samples. So each answer waits here until all the
 * earlier samples of its window have been delivered. */
typedef struct pending_answer {
    prediction answer;
    void *state;
    size_t rows_read;
    bool complete;
} pending_answer;

static qrt_status read_batch(const task_run *run, row_reader read, batch_row r,
                             pending_answer *window, qrt_error *error)
{
    const batch *b = run->batch;
    r.scratch = arena_create(r.arena);
    for (r.row = 0; r.row < b->samples; r.row++) {
        r.index = b->indices[r.row];
        pending_answer *p = &window[r.index % batches_window(run->batches)];
        r.is_first = p->rows_read++ == 0;
        r.is_last = p->complete = !b->excerpts || p->rows_read == b->excerpts[r.row].total;
        r.answer = &p->answer;
        r.state = &p->state;
        p->answer.index = r.index;
        p->answer.input_truncated = batches_truncated(run->batches, r.index);
        TRY(read(run, &r, error));
    }
    arena_destroy(r.scratch);
    return QRT_OK;
}

static qrt_status predict_window(const task_run *run, row_reader read, void *user, size_t samples,
                                 qrt_error *error)
{
    const batch_row r = {.arena = arena_create(run->arena), .user = user};
    pending_answer *window = ARENA_NEW(r.arena, pending_answer, samples);
    for (size_t i = 0; i < samples; i++) {
        while (!window[i].complete) {
            TRY(batches_run_next(run->batches, run->request, run->batch, error));
            TRY(read_batch(run, read, r, window, error));
        }
        if (run->sink)
            TRY(run->sink(run->user, &window[i].answer, error));
    }
    arena_destroy(r.arena);
    return QRT_OK;
}

qrt_status predict_rows(const task_run *run, row_reader read, void *user, qrt_error *error)
{
    const size_t count = run->data->count, window = batches_window(run->batches);
    for (size_t done = 0; done < count; done += window)
        TRY(predict_window(run, read, user, least_size(window, count - done), error));
    return batches_next(run->batches, run->batch, error); /* reports the end, and any truncation */
}

qrt_status fail_not_finite(const task_run *run, size_t index, const char *output, qrt_error *error)
{
    return FAIL(error, QRT_INVALID, "%s: the model's output \"%s\" is not finite",
                dataset_place(run->arena, run->data, index), output);
}

qrt_status run_output(const task_run *run, const qrt_tensor **output, qrt_error *error)
{
    const task *t = run->task;
    const batch *b = run->batch;
    const qrt_tensor *found = *output =
        qrt_request_output(run->request, t->appends_answer ? 0 : t->output);
    const bool tokens_fit =
        !t->per_token || t->appends_answer || !b->real || found->shape[1] == (int64_t)b->length;
    if (found->shape[0] == (int64_t)b->rows && tokens_fit)
        return QRT_OK;
    return FAIL(error, QRT_INVALID, "%s: the output \"%s\" has shape %s, not a row for each %s",
                t->source, t->output_name, shape_text(found->shape, found->rank).text,
                tokens_fit ? "sample" : "token");
}
