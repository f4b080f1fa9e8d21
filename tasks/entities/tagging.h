/* Finds each text's entities, from a model's scores for its tokens. */
#ifndef QRT_TASKS_ENTITIES_TAGGING_H
#define QRT_TASKS_ENTITIES_TAGGING_H

#include "tasks/predict.h"

/* For scoring, each token is an entity of its own. */
qrt_status entities_predict(const task_run *run, qrt_error *error);

#endif
