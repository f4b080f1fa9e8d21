#include "jobs/job.h"

#include "core/base/order.h"
#include "core/passes/passes.h"
#include "tasks/batching/made_up.h"
#include "tasks/generation/calibration.h"

enum { MADE_UP_SAMPLES = 4 };

qrt_status job_progress(const job_options *options, const char *stage, size_t done, size_t total,
                        qrt_error *error)
{
    const job_watcher *watcher = &options->watcher;
    if (watcher->progress && !watcher->progress(watcher->user, stage, done, total))
        return FAIL(error, QRT_CANCELLED, "interrupted");
    return QRT_OK;
}

qrt_status load_model(arena *a, const char *path, norm_folding folding, model *m, qrt_error *error)
{
    TRY(model_read(a, path, m, error));
    return graph_optimize_with(m->graph, folding, error);
}

qrt_status made_up_subject(arena *a, const model *m, const task_options *options, subject *s,
                           qrt_error *error)
{
    task_options wanted = *options;
    dataset *data;
    task *t;
    if (graph_is_seq2seq(m->graph)) {
        TRY(dataset_of_text(a, "translate English to German: The garden behind the house is small.",
                            NULL, &data, error));
    } else {
        wanted = (task_options){.task = wanted.task, .binds = wanted.binds};
        TRY(made_up_dataset(a, m->graph, wanted.binds, MADE_UP_SAMPLES, &data, error));
    }
    TRY(task_open(a, m, &wanted, data, &t, error));
    *s = (subject){m->graph, t, data};
    return QRT_OK;
}

typedef struct watched_task {
    task task;
    const job_options *options;
    const char *stage;
} watched_task;

static qrt_status report_batch(void *user, size_t done, size_t total, qrt_error *error)
{
    const watched_task *w = user;
    return job_progress(w->options, w->stage, done, total, error);
}

task *task_watched(arena *a, const task *t, const job_options *options, const char *stage)
{
    watched_task *w = ARENA_NEW(a, watched_task, 1);
    *w = (watched_task){*t, options, stage};
    w->task.watch = report_batch;
    w->task.watcher = w;
    return &w->task;
}

qrt_status feed_open(arena *a, const subject *s, size_t samples, const job_options *options,
                     const char *stage, feed *f, qrt_error *error)
{
    const bool generates = graph_is_seq2seq(s->graph);
    const task *t = generates ? task_watched(a, s->task, options, "Generating") : s->task;
    *f = (feed){.options = options, .stage = stage};
    TRY(calibration_open(a, t, s->data, samples, &f->source, error));
    return calibration_complete(a, t, s->graph, &options->session, &f->source, error);
}

qrt_status feed_progress(const feed *f, size_t rows, qrt_error *error)
{
    const size_t total = batches_sample_count(f->source);
    return job_progress(f->options, f->stage, least_size(rows, total), total, error);
}

static qrt_status next_batch(void *user, calibration_batch *next, qrt_error *error)
{
    const feed *f = user;
    batch b;
    TRY(batches_next(f->source, &b, error));
    if (b.samples > 0)
        *next = (calibration_batch){.inputs = b.inputs,
                                    .input_count = b.input_count,
                                    .samples = b.rows,
                                    .mask = b.real,
                                    .sequence = b.length};
    return QRT_OK;
}

static bool report_stage(void *user, quantize_stage stage, size_t done, size_t total)
{
    const feed *f = user;
    if (stage == STAGE_CALIBRATING)
        return feed_progress(f, done, NULL) == QRT_OK;
    return job_progress(f->options, "Quantizing", done, total, NULL) == QRT_OK;
}

quantize_callbacks feed_callbacks(feed *f)
{
    return (quantize_callbacks){f, f->source ? next_batch : NULL, report_stage};
}
