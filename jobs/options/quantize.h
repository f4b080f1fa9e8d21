/* The options of `quantize`, and the job that they describe. */
#ifndef QRT_JOBS_OPTIONS_QUANTIZE_H
#define QRT_JOBS_OPTIONS_QUANTIZE_H

#include "jobs/options/arguments.h"
#include "jobs/quantize.h"

extern const option_group calibration_group, method_group, budget_group, tuning_group;

/* Their value is PATTERN:KEY=VALUE,... A config file's [layer] and [tuned] sections give them, and
 * the second has no flag and no key. */
extern const option layer_option, tuned_option;

/* Looks at the options alone, so a failure is bad usage. */
qrt_status quantize_job_from(const arguments *args, const caller_parts *caller, quantize_job *job,
                             qrt_error *error);

#endif
