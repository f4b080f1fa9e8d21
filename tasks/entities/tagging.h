/* Finds each text's entities, from a model's scores for its tokens. */
#ifndef QRT_TASKS_ENTITIES_TAGGING_H
#define QRT_TASKS_ENTITIES_TAGGING_H

#include "tasks/predict.h"

/* In a run `for_scoring`, tokens are not grouped: each is reported as an entity. */
qrt_status entities_predict(const task_run *run, qrt_error *error);

#endif
