/* The difference between two models, as `quantize` and `compare` report it. */
#ifndef QRT_JOBS_REPORT_DIFFERENCE_H
#define QRT_JOBS_REPORT_DIFFERENCE_H

#include "core/base/report.h"
#include "jobs/measure/difference.h"

/* Adds every measure to `object`, null where the task has none, and each output's errors. */
void put_difference(arena *a, const output_difference *d, json_t *object);

#endif
