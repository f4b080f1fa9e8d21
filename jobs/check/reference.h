/* What the original model gave for some samples, kept with their inputs. Any number of quantized
 * models can then be measured against it without running the original again. */
#ifndef QRT_JOBS_CHECK_REFERENCE_H
#define QRT_JOBS_CHECK_REFERENCE_H

#include "jobs/measure/difference.h"

typedef struct reference_run {
    batch batch;             /* of one sample, unless the model fixes a larger one */
    sample_outputs *outputs; /* by sample */
    size_t bytes;            /* of the inputs and outputs */
    double seconds;
} reference_run;

typedef struct reference {
    const task *task;
    LIST(reference_run) runs;
    size_t samples;
} reference;

/* Runs the samples of `s` with `request`, which is a raw_request of its graph, until those that are
 * kept in `a` fill about 64 MiB. `s->task` is borrowed. */
qrt_status reference_record(arena *a, const subject *s, qrt_request *request,
                            const job_options *options, reference *result, qrt_error *error);

typedef struct replay {
    output_difference difference;
    double *errors;    /* by run: the relative error of the output that has the greatest */
    double seconds[2]; /* for a typical run, of the original and of the other model */
    /* The first output that is NaN or infinite where the original's is finite, or NULL. With one,
     * `difference` has no figures, and the error of each run at fault is infinite. */
    const char *non_finite;
    double non_finite_share; /* of that output's numbers */
} replay;

/* Runs the same samples with a raw_request of a quantized model. The result lives in `a`. Fails if
 * an output has another shape. */
qrt_status reference_replay(arena *a, const reference *r, qrt_request *request,
                            const job_options *options, const char *stage, replay *result,
                            qrt_error *error);

/* The few runs that went worst in `seen`. It borrows from `r`. */
reference reference_worst(arena *a, const reference *r, const replay *seen);

/* The inputs of the runs. */
batch_source *reference_batches(arena *a, const reference *r);

#endif
