/* What one pass keeps of a tensor as a whole, and the calibrators that make a range of it. */
#ifndef QRT_QUANT_CALIBRATE_DISTRIBUTION_H
#define QRT_QUANT_CALIBRATE_DISTRIBUTION_H

#include "quant/calibrate/histogram.h"
#include "quant/numeric.h"
#include "quant/rules.h"

typedef struct distribution {
    interval seen;
    interval open;            /* of the sample that is being added */
    double low_sum, high_sum; /* of the samples' extremes */
    size_t samples;
    histogram *histogram; /* or NULL */
} distribution;

bool calibrator_needs_histogram(calibrator method);

distribution distribution_create(arena *a, bool with_histogram);

/* These two allocate nothing. Ending a sample that has no numbers does nothing. */
void distribution_add(distribution *d, const float *numbers, size_t count);
void distribution_end_sample(distribution *d);

/* False if it has no sample, or has held an infinity. */
bool distribution_is_finite(const distribution *d);

/* The range that the settings' calibrator gives, CALIBRATOR_AUTO being min-max here. It holds zero,
 * and is centred on it for symmetric activations. `d` is finite. */
interval calibrated_range(const distribution *d, const layer_settings *settings);

#endif
