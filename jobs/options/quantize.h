/* The options of `quantize`, and the job that they describe. */
#ifndef QRT_JOBS_OPTIONS_QUANTIZE_H
#define QRT_JOBS_OPTIONS_QUANTIZE_H

#include "core/options/arguments.h"
#include "jobs/quantize.h"

extern const option_group calibration_group, method_group, budget_group, tuning_group;

/* A config file's [layer] and [tuned] sections set these. `tuned_option` has no flag and no key. */
extern const option layer_option, tuned_option;

/* Parses one setting of such a section, and adds a copy as a value of the option `o`. */
qrt_status arguments_add_rule(arguments *args, const option *o, layer_rule rule, qrt_error *error);

/* Fills in `job` from the options. Reads no files, so any failure is a usage error. */
qrt_status quantize_job_from(const arguments *args, const caller_parts *caller, quantize_job *job,
                             qrt_error *error);

#endif
