/* The report and the verdict of `qrt quantize` and qrt_quantize. */
#ifndef QRT_JOBS_REPORT_QUANTIZE_H
#define QRT_JOBS_REPORT_QUANTIZE_H

#include "core/base/report.h"
#include "jobs/quantize.h"

/* One line that describes a trial's result. */
qrt_error trial_text(const char *metric, const tune_trial *trial, double baseline);

json_t *outcome_report(arena *a, const quantize_outcome *outcome);

/* Returns QRT_GOAL_MISSED if tuning missed its goal or was interrupted, or the model was not saved;
 * the message says why. Otherwise warns if the model is over the budget or mostly float. */
qrt_status quantize_verdict(arena *a, const quantize_job *job, const quantize_outcome *outcome,
                            qrt_error *error);

#endif
