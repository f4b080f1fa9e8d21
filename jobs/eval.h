/* `eval`: scores a model, or a file of its predictions, on labelled data. */
#ifndef QRT_JOBS_EVAL_H
#define QRT_JOBS_EVAL_H

#include "core/options/arguments.h"
#include "tasks/evaluate.h"

extern const option score_option;
extern const option_group eval_group;

typedef struct eval_outcome {
    evaluation evaluation;
    const dataset *data;
    const char *device; /* NULL if no model ran */
} eval_outcome;

/* Refuses options that do not go together. */
qrt_status eval_check_options(const arguments *args, qrt_error *error);

/* `args` has passed eval_check_options. It has the data, the model or `score_option`, and any
 * options of eval_group, task_group, column_group and device_group. */
qrt_status eval_run(arena *a, const arguments *args, watcher w, eval_outcome *outcome,
                    qrt_error *error);

json_t *eval_report(arena *a, const eval_outcome *outcome);

/* Sets the keys "samples_per_second" and "metrics". */
void put_evaluation(const evaluation *e, bool timed, json_t *object);

#endif
