/* A model is immutable once open; each call on it has a request of its own. */
#ifndef QRT_API_MODEL_H
#define QRT_API_MODEL_H

#include "jobs/job.h"

struct qrt_model {
    arena *arena; /* holds this struct too */
    runner runner;
    const char *json;
};

#endif
