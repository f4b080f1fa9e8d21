/* The distribution of a whole tensor over the samples, and the calibrators that pick its range. */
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

/* Neither allocates. Ending a sample that has no numbers does nothing. */
void distribution_add(distribution *d, const float *numbers, size_t count);
void distribution_end_sample(distribution *d);

/* False if no sample was added, or if a number was infinite. */
bool distribution_is_finite(const distribution *d);

/* The range that the settings' calibrator gives for the finite `d`; CALIBRATOR_AUTO is min-max
 * here. The range includes zero, and is centred on zero for symmetric activations. */
interval calibrated_range(const distribution *d, const layer_settings *settings);

#endif
