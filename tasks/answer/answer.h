/* The parts of question answering, which answer.c makes into a task type. */
#ifndef QRT_TASKS_ANSWER_ANSWER_H
#define QRT_TASKS_ANSWER_ANSWER_H

#include "tasks/evaluate.h"
#include "tasks/predict.h"

/* spans.c: finds each question's answer in its context, from a model's start and end scores. */

/* The task's settings. */
typedef struct answer_settings {
    size_t max_tokens;
    bool allow_none; /* the answer may be empty, as it always may for SQuAD 2.0 */
    bool aligns_to_words;
} answer_settings;

/* A prediction's details. Its text is the answer. */
typedef struct answer_span {
    size_t offset;     /* of the answer in its context, in bytes */
    float probability; /* summed over the spans that give this answer */
} answer_span;

qrt_status answers_predict(const task_run *run, qrt_error *error);

/* score.c: exact match and F1, as in SQuAD's official scripts for versions 1.1 and 2.0. */
typedef struct answer_score {
    bool exact;
    double f1;
} answer_score;

/* The best score against any of the answers in `label`. With `version_2`, a label without words
 * means that the question has no answer. Leaves nothing allocated in `a`. */
answer_score answer_compare(arena *a, span predicted, span label, bool version_2);

extern const task_scorer answer_scorer;

#endif
