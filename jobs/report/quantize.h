/* The report and the verdict of `qrt quantize` and qrt_quantize. */
#ifndef QRT_JOBS_REPORT_QUANTIZE_H
#define QRT_JOBS_REPORT_QUANTIZE_H

#include "core/base/report.h"
#include "jobs/quantize.h"

/* One line on how a trial went. */
qrt_error trial_text(const char *metric, const tune_trial *trial, double baseline);

json_t *outcome_report(arena *a, const quantize_outcome *outcome);

/* QRT_GOAL_MISSED, with a message that says why and what was saved, if tuning did not end well or
 * the model was refused. Otherwise it warns of a model that is over the budget or mostly float. */
qrt_status quantize_verdict(arena *a, const quantize_job *job, const quantize_outcome *outcome,
                            qrt_error *error);

#endif
