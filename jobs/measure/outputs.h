/* Runs two models side by side on any number of samples, and measures their difference. */
#ifndef QRT_JOBS_MEASURE_OUTPUTS_H
#define QRT_JOBS_MEASURE_OUTPUTS_H

#include "jobs/measure/difference.h"

typedef struct paired_run {
    output_difference difference;
    double seconds[2]; /* how long each model ran */
    const char *device;
} paired_run;

/* Runs both models on the same `samples` samples, a batch at a time. Models that generate are both
 * teacher-forced with the first model's output. Fails if the second model gives a number that is
 * not finite where the first does not. */
qrt_status outputs_compare(arena *a, const subject pair[2], size_t samples,
                           const job_options *options, const char *stage, paired_run *result,
                           qrt_error *error);

#endif
