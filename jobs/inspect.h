/* `inspect`: a model's inputs, outputs, ops and layers, after optimization. */
#ifndef QRT_JOBS_INSPECT_H
#define QRT_JOBS_INSPECT_H

#include "core/base/report.h"
#include "core/options/arguments.h"

extern const option_group inspect_group;

/* `args` has the model and the options of inspect_group. A model with unsupported ops is no
 * failure: the report lists them. */
qrt_status inspect_run(arena *a, const arguments *args, json_t **report, qrt_error *error);

#endif
