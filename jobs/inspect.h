/* `inspect`: a model's inputs, outputs, ops and layers, after optimization. */
#ifndef QRT_JOBS_INSPECT_H
#define QRT_JOBS_INSPECT_H

#include "core/base/report.h"
#include "core/options/arguments.h"

extern const option_group inspect_group;

/* `args` has the model and inspect_group's options. Unsupported ops are listed, not an error. */
qrt_status inspect_run(arena *a, const arguments *args, json_t **report, qrt_error *error);

#endif
