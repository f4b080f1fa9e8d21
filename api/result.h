/* Builds a qrt_result. Those that create one set `*result` as soon as there is something for
 * qrt_result_release, even if they then unwind. */
#ifndef QRT_API_RESULT_H
#define QRT_API_RESULT_H

#include "core/base/report.h"
#include "tasks/task.h"

/* The text of a report, in `a`. */
const char *report_text(arena *a, const json_t *report);

void result_of_report(const json_t *report, qrt_result **result);

/* Whether result_of_report made all of it. Accepts NULL. */
bool result_is_report(const qrt_result *r);

/* Copies the texts, and what their reports need of the task. Gives `t` the result's own place to
 * note truncation in. */
qrt_status result_of_texts(task *t, const char *device_name, const char *const *texts,
                           const char *const *pairs, size_t count, qrt_result **result,
                           qrt_error *error);

/* The texts, or NULL if there are none. */
const dataset *result_data(const qrt_result *r);

/* Each fills in one item, with a copy. */
void result_keep_prediction(qrt_result *r, const prediction *p);
void result_keep_encoding(qrt_result *r, size_t index, const encoding *e, bool typed);

#endif
