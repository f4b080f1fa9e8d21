/* A brief run of a model that was just written, beside the one that it was made from. */
#ifndef QRT_JOBS_SPOT_CHECK_H
#define QRT_JOBS_SPOT_CHECK_H

#include "jobs/outputs.h"

/* With no `samples` in its difference, the model was only compiled, and the figures are NAN. */
typedef struct spot_check {
    bool made_up; /* the samples, since there was no data */
    output_difference difference;
    double seconds_before, seconds_after; /* for a sample that runs alone */
} spot_check;

/* `t` and `data` are NULL if there is no data. Fails if `written` does not run, or its output has
 * another shape or is not finite. */
qrt_status spot_check_run(arena *a, const model *original, const graph *written, const task *t,
                          const dataset *data, const job_options *options, spot_check *result,
                          qrt_error *error);

#endif
