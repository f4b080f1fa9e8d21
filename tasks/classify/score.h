/* Compares answers with a dataset's labels, whether a model or a file gives the answers. */
#ifndef QRT_TASKS_CLASSIFY_SCORE_H
#define QRT_TASKS_CLASSIFY_SCORE_H

#include "tasks/classify/tally.h"
#include "tasks/metrics/labels.h"

/* The kind of task decides which member counts. */
typedef struct answer {
    size_t class;
    bool *classes; /* by class */
    double number;
} answer;

typedef struct scorer {
    arena *arena;
    const dataset *data;
    label_set *labels;
    tally *tally;
    answer expected;
    answer predicted; /* for the caller to fill */
} scorer;

/* Fails on the first of the dataset's labels that means nothing to the task. */
qrt_status scorer_open(arena *a, const dataset *data, task_kind kind, label_set *labels, scorer *s,
                       qrt_error *error);

/* Counts `predicted` as the answer for a sample. */
qrt_status scorer_add(scorer *s, size_t index, qrt_error *error);

/* The caller puts the place before an error. */
qrt_status answer_parse(task_kind kind, label_set *labels, span text, answer *result,
                        qrt_error *error);

#endif
