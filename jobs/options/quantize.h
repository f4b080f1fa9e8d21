/* The options of `quantize`, and the job that they describe. */
#ifndef QRT_JOBS_OPTIONS_QUANTIZE_H
#define QRT_JOBS_OPTIONS_QUANTIZE_H

#include "core/options/arguments.h"
#include "jobs/quantize.h"

extern const option_group calibration_group, method_group, budget_group, tuning_group;

/* Both take PATTERN:KEY=VALUE,... and are what a config file's [layer] and [tuned] sections become.
 * `tuned_option` has no flag and no key. */
extern const option layer_option, tuned_option;

/* Fills in `job` from the options. Reads no files, so any failure is a usage error. */
qrt_status quantize_job_from(const arguments *args, const caller_parts *caller, quantize_job *job,
                             qrt_error *error);

#endif
