/* Tuning on a dataset: chooses the metric, scores each trial, and keeps the time. */
#ifndef QRT_JOBS_TUNING_H
#define QRT_JOBS_TUNING_H

#include "jobs/job.h"
#include "quant/tune/tune.h"

/* What `metric` may be, NULL-terminated: the task types' metrics, and then the measures of
 * difference.h, which need no labels. */
const char *const *tuning_metrics(arena *a);

/* A measure that needs no data of the tuner's; higher is better. It fails as in tune_callbacks. */
typedef struct model_scorer {
    void *user;
    qrt_status (*score)(void *user, arena *scratch, const graph *g, double *score,
                        qrt_error *error);
} model_scorer;

/* Zero is the default throughout, but for the goal. */
typedef struct tuning_options {
    bool wanted;
    /* Trials are scored by the first of these three that is set. */
    model_scorer scorer;
    const char *data;
    const dataset *samples; /* with no labels */

    const char *labels; /* a file of its own, as for data_options */
    const char *metric; /* by default the task's usual one, or with no labels agreement */
    accuracy_goal goal;
    size_t max_trials;
    double timeout; /* in seconds, from tuning_open */
    /* May be NULL. Gets the `user` of the job's watcher. */
    void (*report)(void *user, const char *metric, const tune_trial *trial, double baseline);
} tuning_options;

typedef enum tuning_end {
    TUNING_FINISHED,
    TUNING_OUT_OF_TRIALS,
    TUNING_OUT_OF_TIME,
    TUNING_INTERRUPTED
} tuning_end;

typedef struct tuning_result {
    const char *metric;
    size_t samples; /* 0 with a scorer */
    tuning_end end;
    tune_result search;
} tuning_result;

typedef struct tuning_state tuning_state;

/* Reads the data and checks its labels and the metric, before any long work. Borrows all. */
qrt_status tuning_open(arena *a, const model *m, const tuning_options *options,
                       const job_options *common, tuning_state **result, qrt_error *error);

/* The original on the evaluation set; with a scorer, it has no task and no data. */
subject tuning_subject(const tuning_state *t);

/* Layers are measured on a few samples of `probes`. Being cancelled is no failure: the result then
 * has the best model so far. */
qrt_status tuning_run(tuning_state *t, quantizer *q, const quantize_options *settings,
                      const subject *probes, tuning_result *result, qrt_error *error);

#endif
