/* The original model's recorded inputs and outputs for some samples. Any number of quantized models
 * can be measured against them without running the original again. */
#ifndef QRT_JOBS_CHECK_REFERENCE_H
#define QRT_JOBS_CHECK_REFERENCE_H

#include "jobs/measure/difference.h"

typedef struct reference_run {
    batch batch;             /* one sample, unless the model has a fixed batch size */
    sample_outputs *outputs; /* by sample */
    size_t bytes;            /* of the inputs and outputs */
    double seconds;
} reference_run;

typedef struct reference {
    const task *task;
    LIST(reference_run) runs;
    size_t samples;
} reference;

/* Runs the samples of `s` and records them in `a`, stopping early at about 64 MiB. `request` is a
 * raw_request of the original. Borrows `s->task`. */
qrt_status reference_record(arena *a, const subject *s, qrt_request *request,
                            const job_options *options, reference *result, qrt_error *error);

typedef struct replay {
    output_difference difference;
    double *errors;    /* by run: the largest relative error of any output */
    double seconds[2]; /* the median run of the original, and of the other model */
    /* The first output that is NaN or infinite where the original's is finite, or NULL. If it is
     * set, `difference` has no figures, and each affected run has an infinite error. */
    const char *non_finite;
    double non_finite_share; /* of that output's numbers */
} replay;

/* Runs the same samples with a raw_request of a quantized model. The result lives in `a`. Fails if
 * an output has another shape. */
qrt_status reference_replay(arena *a, const reference *r, qrt_request *request,
                            const job_options *options, const char *stage, replay *result,
                            qrt_error *error);

/* The few runs with the largest errors in `seen`. The result borrows from `r`. */
reference reference_worst(arena *a, const reference *r, const replay *seen);

/* The inputs of the runs. */
batch_source *reference_batches(arena *a, const reference *r);

#endif
