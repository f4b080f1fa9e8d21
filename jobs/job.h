/* What the jobs share. A job is a whole command, from the names of files to a result, with nothing
 * parsed and nothing printed. It joins tasks/, which knows the data, to quant/, which does not. */
#ifndef QRT_JOBS_JOB_H
#define QRT_JOBS_JOB_H

#include "quant/quantize.h"
#include "tasks/batching/batch.h"

typedef struct job_watcher {
    void *user;
    /* May be NULL. `total` is 0 where it is unknown. Returning false ends the job with
     * QRT_CANCELLED. */
    bool (*progress)(void *user, const char *stage, size_t done, size_t total);
} job_watcher;

/* Zero is the default throughout. */
typedef struct job_options {
    data_options data;
    task_options task;
    session_options session;
    job_watcher watcher;
} job_options;

qrt_status job_progress(const job_options *options, const char *stage, size_t done, size_t total,
                        qrt_error *error);

/* Reads a model and optimizes its graph. */
qrt_status load_model(arena *a, const char *path, norm_folding folding, model *m, qrt_error *error);

/* An optimized graph, and the task that it does on some data. */
typedef struct subject {
    const graph *graph;
    const task *task;
    const dataset *data;
} subject;

/* `s`, which takes text, on text that is made up from its vocabulary. QRT_UNSUPPORTED if that has
 * no words. */
qrt_status made_up_text_subject(arena *a, const subject *s, subject *result, qrt_error *error);

/* The model on a few samples that are made up, for when there is no data: text if it has a
 * tokenizer, and otherwise noise. */
qrt_status made_up_subject(arena *a, const model *m, const task_options *options, subject *s,
                           qrt_error *error);

/* A copy of `t` that reports each batch under `stage`. It borrows both. */
task *task_watched(arena *a, const task *t, const job_options *options, const char *stage);

/* ---- Samples as the inputs of a graph, for any task ---- */

typedef struct feed {
    batch_source *source;
    const job_options *options;
    const char *stage;
    batch_source *more; /* follows `source`; or NULL */
} feed;

/* `samples` samples as calibration_open draws them. A model that generates first writes the text
 * that its decoder is then given. `s->task` is borrowed. */
qrt_status feed_open(arena *a, const subject *s, size_t samples, const job_options *options,
                     const char *stage, feed *f, qrt_error *error);

/* Reports that so many rows have run. Spare rows and excerpts can make them more than the samples.
 */
qrt_status feed_progress(const feed *f, size_t rows, qrt_error *error);

/* The callbacks through which quant/ reads the feed; with no source, they give no data. */
quantize_callbacks feed_callbacks(feed *f);

#endif
