/* How long a model takes to generate. The check times other models as it runs them, but gives an
 * encoder and a decoder all of their text at once, which is not how they are used. */
#ifndef QRT_JOBS_CHECK_TIMING_H
#define QRT_JOBS_CHECK_TIMING_H

#include "jobs/job.h"

/* For a sample that runs alone: the mean of the first two, in the best of a few passes. */
qrt_status time_generation(arena *a, const subject *s, const job_options *options, double *seconds,
                           qrt_error *error);

#endif
