/* The options of `quantize`, and the job that they describe. */
#ifndef QRT_CLI_QUANTIZE_OPTIONS_H
#define QRT_CLI_QUANTIZE_OPTIONS_H

#include "cli/arguments.h"
#include "jobs/quantize.h"

extern const option_group quantize_group, method_group, tuning_group;

/* Its value is PATTERN:KEY=VALUE,... A config file's [layer] sections come to the same. */
extern const option layer_option;

/* Looks at the options alone, so a failure is bad usage. */
qrt_status quantize_job_from(const arguments *args, quantize_job *job, qrt_error *error);

#endif
