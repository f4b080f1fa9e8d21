/* Brings a model that is over the default budget within it, by the tuner's search. */
#ifndef QRT_JOBS_CHECK_REPAIR_H
#define QRT_JOBS_CHECK_REPAIR_H

#include "jobs/check/check.h"
#include "quant/tune/tune.h"

typedef struct repair_setup {
    quantizer *quantizer;
    const quantize_options *settings; /* the quantizer's, whose rules are never overridden */
    const checker *checker;
    const check_result *failed; /* for the model that the rules give */
    bool only_diagnose;         /* change nothing, but find the worst layers */
    const job_options *options;
} repair_setup;

/* A trial's score is the share of the budget that it uses. The work is bounded by a count of trials
 * and not by the clock, so the result can be reproduced. It lives in `a`. */
qrt_status repair_run(arena *a, const repair_setup *setup, tune_result *result, qrt_error *error);

#endif
