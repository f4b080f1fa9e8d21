/* What `quantize` prints. */
#ifndef QRT_CLI_QUANTIZE_REPORT_H
#define QRT_CLI_QUANTIZE_REPORT_H

#include "jobs/quantize.h"

/* One line, on standard error; for tuning_options. */
void print_trial(void *user, const char *metric, const tune_trial *trial, double baseline);

void print_outcome_as_text(arena *a, const quantize_job *job, const quantize_outcome *outcome);

#endif
