/* An estimate of the squared error that rounding adds to a row of a group's outputs.
 *
 * A channel's step is the amount of it that one integer stands for. Rounding to a step d adds a
 * variance of d^2 / 12. Steps move into the weights' rows, so a coarse channel also coarsens the
 * scales of the weights, while a fine one magnifies their rounding error. */
#ifndef QRT_QUANT_LINEAR_NOISE_H
#define QRT_QUANT_LINEAR_NOISE_H

#include "quant/calibrate/statistics.h"
#include "quant/parameters.h"
#include "quant/weights.h"

/* The error of each output channel counts times its importance. */
typedef struct layer_weight {
    matrix matrix;
    const float *importance;
    double error_left; /* the share of its rounding error that compensation will leave */
} layer_weight;

typedef struct noise_model {
    size_t channels;
    double *variances; /* of the activation */
    float *gains;      /* the norm of each channel's row over all the weights; positive */
    /* The magnitudes in a sample of the weights' columns. A probe's share is the summed squared
     * importance of the columns that it stands for, times their error_left. */
    matrix probes;
    double *shares;
    /* How much each row of the reservoir counts; they sum to 1. A row that is louder than the
     * median counts less, since the next norm will scale it down, and its error with it. */
    double row_shares[RESERVOIR_ROWS];
    double signal;            /* the power of the outputs, were the channels unrelated; positive */
    float *probe_peaks, *row; /* scratch */
} noise_model;

noise_model noise_model_create(arena *a, const statistics *s, const layer_weight *weights,
                               size_t count, bool per_tensor);

/* The sum over the output channels of their weights' squared scales, were `steps` in them. */
double weight_scale_power(const noise_model *m, const float *steps);

/* From the activation and the weights together, with the mean error corrected. */
double rounding_noise(const noise_model *m, const float *steps);

/* The same, from rounding the reservoir's rows on `grid`, with no saturation. */
double measured_noise(const noise_model *m, const statistics *s, const activation_params *params);

/* From the channels' peaks that a fixed grid with positive factors clips: a lower bound, as it
 * counts each once. */
double seen_clipping(const noise_model *m, const statistics *s, const activation_params *params);

#endif
