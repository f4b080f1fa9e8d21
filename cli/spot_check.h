/* A brief run of a model on real samples, one at a time, to set beside that of another model. */
#ifndef QRT_CLI_SPOT_CHECK_H
#define QRT_CLI_SPOT_CHECK_H

#include "tasks/task.h"

typedef struct spot_check {
    const char *device;
    size_t samples;
    double seconds_per_sample;
    LIST(float) answers;  /* the output that the task reads; of a very large one, the start */
    LIST(size_t) classes; /* for classification: each sample's */
} spot_check;

/* The samples depend on `t` and `data` alone. The session is closed again before it returns. */
qrt_status spot_check_run(arena *a, const graph *g, const task *t, const dataset *data,
                          const session_options *options, spot_check *result, qrt_error *error);

typedef struct spot_check_difference {
    double agreement;      /* the share of samples with the same class; NaN if there are none */
    double relative_error; /* |after - before| / |before| over all the answers */
} spot_check_difference;

/* Fails if `after` has another number of answers, or is not finite where `before` is. */
qrt_status spot_check_compare(const spot_check *before, const spot_check *after,
                              spot_check_difference *difference, qrt_error *error);

#endif
