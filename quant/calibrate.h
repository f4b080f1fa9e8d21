/* The one pass over the calibration data. */
#ifndef QRT_QUANT_CALIBRATE_H
#define QRT_QUANT_CALIBRATE_H

#include "quant/plan.h"

/* Runs a copy of `g` on every batch, and gives each group of the plan finite statistics of at
 * least one row, in `a`. The session and its packed weights are gone when this returns. */
qrt_status calibrate(arena *a, const graph *g, quantize_plan *plan, const session_options *options,
                     const quantize_callbacks *callbacks, qrt_team *team, size_t *samples,
                     qrt_error *error);

/* Calls the progress callback, if there is one, and fails with QRT_CANCELLED if it says to. */
qrt_status report_progress(const quantize_callbacks *callbacks, quantize_stage stage, size_t done,
                           size_t total, qrt_error *error);

#endif
