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

/* Runs a copy of the graph on every batch. Gives each group of the plan finite statistics of at
 * least one row, and each of its layers the distribution of its output, in `a`. The session and its
 * packed weights are gone when this returns. */
qrt_status calibrate(arena *a, const calibration_setup *setup, quantize_plan *plan, size_t *samples,
                     qrt_error *error);

/* Calls the progress callback, if there is one, and fails with QRT_CANCELLED if it says to. */
qrt_status report_progress(const quantize_callbacks *callbacks, quantize_stage stage, size_t done,
                           size_t total, qrt_error *error);

#endif
