/* What `quantize` prints. */
#ifndef QRT_CLI_QUANTIZE_REPORT_H
#define QRT_CLI_QUANTIZE_REPORT_H

#include "jobs/quantize.h"

/* One line, on standard error; for tuning_options. */
void print_trial(void *user, const char *metric, const tune_trial *trial, double baseline);

void print_outcome_as_json(arena *a, const quantize_outcome *outcome);
void print_outcome_as_text(arena *a, const quantize_job *job, const quantize_outcome *outcome);

/* QRT_GOAL_MISSED, with a message that says why and what was saved, unless tuning ended well. */
qrt_status tuning_verdict(arena *a, const tuning_result *tuning, const char *output,
                          qrt_error *error);

#endif
