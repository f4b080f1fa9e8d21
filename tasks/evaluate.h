/* Scores a model, or a file of its predictions, against the labels of a dataset. */
#ifndef QRT_TASKS_EVALUATE_H
#define QRT_TASKS_EVALUATE_H

#include "tasks/task.h"

#define MAX_METRICS 3

typedef struct metric {
    const char *name; /* such as "accuracy"; docs/tasks.md has each task's */
    double value;     /* always finite */
} metric;

typedef struct evaluation {
    size_t samples;
    size_t correct;            /* for classes: how many the accuracy counts */
    double samples_per_second; /* tokenizing included; 0 when no model ran */
    metric metrics[MAX_METRICS];
    size_t metric_count;
} evaluation;

typedef struct evaluate_options {
    const char *predictions; /* a file to write, one line for each sample; or NULL */
    /* NULL, or called as each sample is scored. A failure ends the run. */
    qrt_status (*progress)(void *user, size_t done, size_t total, qrt_error *error);
    prediction_sink sink; /* NULL, or given each prediction once it is scored */
    void *user;
} evaluate_options;

/* `data` was read as `labelled`. Every label is checked before the model runs. */
qrt_status evaluate(arena *a, const task *t, qrt_request *request, const dataset *data,
                    const evaluate_options *options, evaluation *result, qrt_error *error);

/* Whether it has enough classes for "top5". */
bool has_top_metric(const task *t);

/* Makes the checks of `evaluate` alone. */
qrt_status evaluate_check(arena *a, const task *t, const dataset *data, qrt_error *error);

/* `data` was read as `labelled` and `labels_only`. `task_name` is one of task_names, or NULL to
 * go by the labels. */
qrt_status evaluate_file(arena *a, const char *predictions, const dataset *data,
                         const char *task_name, evaluation *result, qrt_error *error);

#endif
