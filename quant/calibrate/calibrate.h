/* The one pass over the calibration data. */
#ifndef QRT_QUANT_CALIBRATE_CALIBRATE_H
#define QRT_QUANT_CALIBRATE_CALIBRATE_H

#include "quant/plan.h"
#include "quant/quantize.h"

typedef struct calibration_setup {
    const graph *graph;
    session_options session;
    const quantize_callbacks *callbacks;
    qrt_team *team;
    const rule_list *rules;
    bool histograms;
} calibration_setup;

/* Runs a copy of the graph on every batch, and fills in the plan, in `a`: each group's statistics,
 * which are finite and cover at least one row, and each layer's output distribution. The session
 * and its packed weights are freed before this returns. */
qrt_status calibrate(arena *a, const calibration_setup *setup, quantize_plan *plan, size_t *samples,
                     qrt_error *error);

/* Tells the watcher that `done` rows have run. Spare rows and excerpts can outnumber the samples.
 */
qrt_status report_samples(const quantize_callbacks *callbacks, size_t done, qrt_error *error);

#endif
