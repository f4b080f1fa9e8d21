/* A model is immutable once open; each call on it has a request of its own. */
#ifndef QRT_API_MODEL_H
#define QRT_API_MODEL_H

#include "tasks/task.h"

struct qrt_model {
    arena *arena; /* holds this struct too */
    task *task;
    qrt_session *session; /* NULL if the model can only tokenize */
    const char *json;
};

#endif
