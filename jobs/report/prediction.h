/* The report on one sample, of `qrt run` and of qrt.h's calls on text. */
#ifndef QRT_JOBS_REPORT_PREDICTION_H
#define QRT_JOBS_REPORT_PREDICTION_H

#include "core/base/report.h"
#include "tasks/task.h"

/* The keys, and the names of the tensors that say the same. */
#define INPUT_TRUNCATED "input_truncated"
#define OUTPUT_TRUNCATED "output_truncated"

/* Of the task, it reads only `kind`, `labels` and `truncated`, which must be set. */
json_t *prediction_report(arena *a, const task *t, const dataset *data, const char *device_name,
                          const prediction *p);

#endif
