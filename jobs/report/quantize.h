/* The report and the verdict of `qrt quantize` and qrt_quantize. */
#ifndef QRT_JOBS_REPORT_QUANTIZE_H
#define QRT_JOBS_REPORT_QUANTIZE_H

#include "jobs/quantize.h"
#include "jobs/report/json.h"

/* One line on how a trial went. */
qrt_error trial_text(const char *metric, const tune_trial *trial, double baseline);

json_t *outcome_report(arena *a, const quantize_outcome *outcome);

/* QRT_GOAL_MISSED, with a message that says why and what was saved, unless tuning ended well. */
qrt_status tuning_verdict(arena *a, const tuning_result *tuning, const char *output,
                          qrt_error *error);

#endif
