/* What the jobs share. A job is a whole command, from the names of files to a result, and prints
 * nothing. It joins tasks/, which knows the data, to quant/, which does not. */
#ifndef QRT_JOBS_JOB_H
#define QRT_JOBS_JOB_H

#include "core/passes/passes.h"
#include "tasks/predict.h"

/* Zero is the default throughout. */
typedef struct job_options {
    data_options data;
    task_options task;
    session_options session;
    watcher watcher;
} job_options;

/* `w` sees the job's progress, also during a long Loop in its sessions, and may cancel it. */
static inline void job_options_watch(job_options *options, watcher w)
{
    options->watcher = options->session.loop_watcher = w;
}

static inline qrt_status job_progress(const job_options *options, const char *stage, size_t done,
                                      size_t total, qrt_error *error)
{
    return watcher_report(options->watcher, stage, done, total, error);
}

/* Reads a model and optimizes its graph. */
qrt_status load_model(arena *a, const char *path, norm_folding folding, model *m, qrt_error *error);

/* An optimized graph, and the task that it does on some data. */
typedef struct subject {
    const graph *graph;
    const task *task;
    const dataset *data;
} subject;

/* ---- From a path to answers: `run`, `eval` and qrt_model_open ---- */

typedef struct runner {
    model model;
    const task *task;
    qrt_session *session; /* NULL if there is no data and the task gives no answers */
    dataset *data;        /* or NULL */
} runner;

/* Loads the model at `path`, opens its task and compiles it, all in `a`. The task is opened for the
 * file `data_path`, or else for `r->data` as the caller has set it, or else without data. */
qrt_status runner_open(arena *a, const char *path, const char *data_path,
                       const job_options *options, runner *r, qrt_error *error);

#endif
