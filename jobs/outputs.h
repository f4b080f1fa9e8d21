/* How far the raw outputs of two models lie apart: the logits, or whatever else the task reads. */
#ifndef QRT_JOBS_OUTPUTS_H
#define QRT_JOBS_OUTPUTS_H

#include "jobs/job.h"

/* Each figure takes all the numbers of all the samples as one vector. Padded positions, and numbers
 * that are not finite in the first model, are left out. */
typedef struct output_difference {
    const char *mismatch; /* why the outputs cannot be paired, and every figure is NAN; or NULL */
    size_t samples;
    double cosine;
    double rms_error, max_error;
    double relative_error; /* the length of the difference over that of the first's outputs */
    double agreement;      /* for classification, the share of equal classes; else NAN */
    double seconds[2];     /* that each model ran for */
    const char *device;
} output_difference;

/* Runs both on the same `samples` samples, a batch at a time. Where they generate, both are given
 * the first one's text. Fails if the second gives a number that is not finite where the first does
 * not. */
qrt_status outputs_compare(arena *a, const subject pair[2], size_t samples,
                           const job_options *options, const char *stage, output_difference *result,
                           qrt_error *error);

/* A request on the graph as it stands, even if it is one that generates. */
qrt_status raw_request(arena *a, const subject *s, const session_options *options,
                       qrt_session **session, qrt_request **request, qrt_error *error);

#endif
