/* The difference between two models, as `quantize` and `compare` report it. */
#ifndef QRT_JOBS_REPORT_DIFFERENCE_H
#define QRT_JOBS_REPORT_DIFFERENCE_H

#include "jobs/measure/difference.h"
#include "jobs/report/json.h"

/* Adds every measure to `object`, null where the task has none, and each output's errors. */
void put_difference(arena *a, const output_difference *d, json_t *object);

#endif
