/* `optimize`: writes a simplified, fused model as standard ONNX. */
#ifndef QRT_JOBS_OPTIMIZE_H
#define QRT_JOBS_OPTIMIZE_H

#include "core/base/report.h"
#include "core/base/watcher.h"
#include "core/options/arguments.h"

extern const option_group optimize_group;

/* `args` has the model and the options of optimize_group. The output appears atomically. */
qrt_status optimize_run(arena *a, const arguments *args, watcher w, json_t **report,
                        qrt_error *error);

#endif
