/* Finds each question's answer in its context, from a model's start and end scores. */
#ifndef QRT_TASKS_ANSWER_SPANS_H
#define QRT_TASKS_ANSWER_SPANS_H

#include "tasks/predict.h"

/* The task's settings. */
typedef struct answer_settings {
    size_t max_tokens;
    bool allow_none; /* the answer may be empty, as it always may for SQuAD 2.0 */
} answer_settings;

/* A prediction's details. Its text is the answer. */
typedef struct answer_span {
    size_t offset; /* of the answer in its context, in bytes */
    float probability;
} answer_span;

qrt_status answers_predict(const task_run *run, qrt_error *error);

#endif
