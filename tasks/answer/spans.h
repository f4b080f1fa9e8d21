/* Finds each question's answer in its context, from a model's start and end scores. */
#ifndef QRT_TASKS_ANSWER_SPANS_H
#define QRT_TASKS_ANSWER_SPANS_H

#include "tasks/task.h"

/* task_predict for question answering. What it takes from `a` stays there. */
qrt_status answers_predict(arena *a, const task *t, qrt_request *request, const dataset *data,
                           prediction_sink sink, void *user, qrt_error *error);

#endif
