/* Scores a model, or a file of its predictions, against the labels of a dataset. */
#ifndef QRT_TASKS_EVALUATE_H
#define QRT_TASKS_EVALUATE_H

#include "tasks/metrics/labels.h"
#include "tasks/predict.h"

#include <stdio.h>

#define MAX_METRICS 3

typedef struct metric {
    const char *name; /* such as "accuracy"; docs/tasks.md has each task's */
    double value;     /* always finite */
} metric;

typedef struct evaluation {
    size_t samples;
    size_t correct;              /* how many samples the metric "accuracy" counts */
    double samples_per_second;   /* tokenizing included; 0 when no model ran */
    metric metrics[MAX_METRICS]; /* those after the last have no name */
} evaluation;

#define FOR_EACH_METRIC(m, e)                                                                      \
    for (const metric *(m) = (e)->metrics; (m) < (e)->metrics + MAX_METRICS && (m)->name; (m)++)

/* Runs and scores `run`, whose data was read as `labelled`. Every label is checked before the model
 * runs. Unless `predictions` is NULL, writes a file there with a line for each sample. */
qrt_status evaluate(arena *a, task_run run, const char *predictions, evaluation *result,
                    qrt_error *error);

/* Checks the task and the labels as `evaluate` does, and runs nothing. */
qrt_status evaluate_check(arena *a, const task *t, const dataset *data, qrt_error *error);

/* `data` was read as `labelled` and `labels_only`. With a NULL `task_name`, the data decides. */
qrt_status evaluate_file(arena *a, const char *predictions, const dataset *data,
                         const char *task_name, evaluation *result, qrt_error *error);

/* ---- For task types ---- */

/* One evaluation. */
typedef struct scoring {
    arena *arena; /* lasts until the end */
    const task *task;
    const dataset *data; /* dataset_label gives a sample's right answer */
    label_set *labels;   /* reads the data's labels as the task's classes; NULL if it has none */
    bool quiet;          /* give no warnings */
    const char *predictions_path; /* or NULL */
    FILE *predictions;            /* that file, which is open during `add` */
    void *totals;                 /* the scorer's own, zeroed at first */
} scoring;

struct task_scorer {
    /* Those of its metrics that the tuner may use, the usual one first. */
    struct {
        const char *name;
        bool lower_is_better;
    } metrics[MAX_METRICS];
    size_t totals_size;
    int label_rank;   /* of one sample's label, in data that is arrays */
    bool maps_labels; /* it applies the option "label_map", which is otherwise refused */
    /* Checks every label. May be NULL. */
    qrt_status (*start)(scoring *s, qrt_error *error);
    /* Counts one answer, and writes its line if there is a file of predictions. */
    qrt_status (*add)(scoring *s, const prediction *p, qrt_error *error);
    /* Sets the result's metrics. */
    qrt_status (*finish)(scoring *s, evaluation *result, qrt_error *error);

    /* Both may be NULL. `score_file` scores a file of predictions with no model, as the type that
     * the user `named`. If that is NULL, the first type whose `claims_data` holds gets the file. */
    bool (*claims_data)(const dataset *data);
    qrt_status (*score_file)(arena *a, const char *path, const dataset *data,
                             const task_type *named, evaluation *result, qrt_error *error);
};

/* 0 for a NULL scorer. */
size_t scorer_metric_count(const task_scorer *scorer);

/* Writes `text` as one line of the predictions, if there is such a file. */
void scoring_write_line(const scoring *s, const char *text);

#endif
