/* Builds a qrt_result. Those that create one set `*result` as soon as there is something for
 * qrt_result_release, even if they then unwind. */
#ifndef QRT_API_RESULT_H
#define QRT_API_RESULT_H

#include "core/base/report.h"
#include "tasks/predict.h"

/* The text of a report, in `a`. */
const char *report_text(arena *a, const json_t *report);

void result_of_report(const json_t *report, qrt_result **result);

/* Whether result_of_report made all of it. Accepts NULL. */
bool result_is_report(const qrt_result *r);

/* A result with `count` empty items. */
void result_of_items(size_t count, qrt_result **result);

/* Each fills in one item, with a copy. `scratch` is only borrowed. */
void result_keep_prediction(qrt_result *r, arena *scratch, const task_run *run,
                            const char *device_name, const prediction *p);
void result_keep_encoding(qrt_result *r, size_t index, const encoding *e, bool typed);

#endif
