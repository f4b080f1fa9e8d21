/* Finds each text's entities, from a model's scores for its tokens. */
#ifndef QRT_TASKS_ENTITIES_TAGGING_H
#define QRT_TASKS_ENTITIES_TAGGING_H

#include "tasks/task.h"

/* task_predict for token classification. What it takes from `a` stays there. */
qrt_status entities_predict(arena *a, const task *t, qrt_request *request, const dataset *data,
                            prediction_sink sink, void *user, qrt_error *error);

#endif
