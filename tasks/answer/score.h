/* Exact match and F1, as SQuAD's official scripts for versions 1.1 and 2.0 compute them. */
#ifndef QRT_TASKS_ANSWER_SCORE_H
#define QRT_TASKS_ANSWER_SCORE_H

#include "tasks/evaluate.h"

typedef struct answer_score {
    bool exact;
    double f1;
} answer_score;

/* The best score against any of the answers in `label`. With `version_2`, a label without words
 * means that the question has no answer. Leaves nothing allocated in `a`. */
answer_score answer_compare(arena *a, span predicted, span label, bool version_2);

extern const task_scorer answer_scorer;

#endif
