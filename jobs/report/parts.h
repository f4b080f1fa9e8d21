/* The short reports, and the parts that several reports share. */
#ifndef QRT_JOBS_REPORT_PARTS_H
#define QRT_JOBS_REPORT_PARTS_H

#include "core/base/report.h"
#include "core/graph/graph.h"
#include "core/runtime/devices/registry.h"
#include "jobs/measure/difference.h"
#include "tasks/predict.h"

/* devices.c: the report of `qrt devices` and qrt_devices. */
const char *device_kind_name(qrt_device_kind kind);

json_t *devices_report(arena *a, const device_list *list);

/* prediction.c: the report on one sample, for `qrt run` and for the calls of qrt.h. */
#define INPUT_TRUNCATED "input_truncated"

/* Without `with_values`, the array under the type's `values_key` is left empty. */
json_t *prediction_report(arena *a, const task_run *run, const char *device_name,
                          const prediction *p, bool with_values);

/* difference.c: adds every measure to `object`, null where the task has none, and each output's
 * errors. */
void put_difference(arena *a, const output_difference *d, json_t *object);

/* fusions.c: sets the keys "fused" and "not_fused". */
void describe_fusions(arena *a, const graph *g, bool with_near_misses, json_t *result);

#endif
