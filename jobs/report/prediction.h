/* The report on one sample, for `qrt run` and for the calls of qrt.h. */
#ifndef QRT_JOBS_REPORT_PREDICTION_H
#define QRT_JOBS_REPORT_PREDICTION_H

#include "tasks/predict.h"

#define INPUT_TRUNCATED "input_truncated"

/* Without `with_values`, the array under the type's `values_key` is left empty. */
json_t *prediction_report(arena *a, const task_run *run, const char *device_name,
                          const prediction *p, bool with_values);

#endif
