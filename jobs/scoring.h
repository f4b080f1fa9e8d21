/* A model's metrics and answers on a dataset, for any task, with labels or without. */
#ifndef QRT_JOBS_SCORING_H
#define QRT_JOBS_SCORING_H

#include "jobs/job.h"
#include "tasks/evaluate.h"

/* Reads the data, with labels if it has them. Sets `no_labels` to NULL, or to why there are none.
 * Missing labels are an error if `required` is set, or if any label option is given. */
qrt_status read_scoring_data(arena *a, const char *path, const data_options *options, bool required,
                             dataset **data, const char **no_labels, qrt_error *error);

/* Whether the task's answers can be scored against labels. */
bool task_has_metrics(const task *t);

/* Whether the answers are discrete (classes, text or entities), so that two can be equal. */
bool task_has_answers(const task *t);

typedef struct scores {
    evaluation evaluation; /* with no metrics unless there were labels */
    uint64_t *answers;     /* a hash of each sample's answer if task_has_answers; else NULL */
} scores;

/* Runs and scores every sample, in a session of its own. The task must be runnable. */
qrt_status score_subject(arena *a, const subject *s, bool labelled,
                         const session_options *placement, pass_options pass, scores *result,
                         qrt_error *error);

/* The share of samples with the same answer; NAN if either side has no answers. */
double scores_agreement(const scores *left, const scores *right);

/* NAN if there is no metric of that name. */
double scores_metric(const scores *s, const char *name);

#endif
