/* An estimate of the squared error that rounding adds to a row of a group's outputs.
 *
 * A channel's step is its effective scale, scale / pre_scale. Rounding to a step d adds a variance
 * of d^2 / 12. Steps are multiplied into the weights' rows, so a large step also enlarges the
 * weights' scales, while a small step magnifies the weights' rounding error. */
#ifndef QRT_QUANT_LINEAR_NOISE_H
#define QRT_QUANT_LINEAR_NOISE_H

#include "core/graph/graph.h"
#include "quant/calibrate/statistics.h"
#include "quant/parameters.h"
#include "quant/weights.h"

/* Each output channel's error is weighted by its `importance`. */
typedef struct layer_weight {
    matrix matrix;
    const float *importance;
    double error_left; /* the share of its rounding error that compensation will leave */
} layer_weight;

typedef struct noise_model {
    size_t channels;
    double *variances; /* of the activation */
    float *gains;      /* the norm of each channel's row over all the weights; positive */
    /* A probe is the magnitudes of one sampled weight column. Its share is the summed squared
     * importance of the columns that it represents, times their error_left. */
    matrix probes;
    double *shares;
    /* The weight of each reservoir row; they sum to 1. A row with more power than the median counts
     * less, since the next norm will scale down the row and its error. */
    double row_shares[RESERVOIR_ROWS];
    double signal;            /* the outputs' power, assuming uncorrelated channels; positive */
    float *probe_peaks, *row; /* scratch */
} noise_model;

noise_model noise_model_create(arena *a, const statistics *s, const layer_weight *weights,
                               size_t count, bool per_tensor);

/* The weighted sum of the output channels' squared weight scales, with `steps` multiplied in. */
double weight_scale_power(const noise_model *m, const float *steps);

/* The expected error from rounding both the activation and the weights, after bias correction. */
double rounding_noise(const noise_model *m, const float *steps);

/* The same error, measured by quantizing the reservoir's rows with `params`, without saturation. */
double measured_noise(const noise_model *m, const statistics *s, const activation_params *params);

/* The error from clipping the channels' peaks with fixed `params`, whose pre-scale is positive. It
 * is a lower bound, since each peak counts once. */
double seen_clipping(const noise_model *m, const statistics *s, const activation_params *params);

/* importance.c: how much an error in each output channel of a Linear matters to what follows.
 * Positive factors, with a root mean square near 1. They follow the scale of a LayerNorm that alone
 * reads the output, and are otherwise all 1. */
float *output_importance(arena *a, const node *linear);

/* bias.c: bias correction. Rounding shifts the mean of a layer's output, and its bias can shift it
 * back. */

/* The mean of each input channel, times its pre-scale. */
typedef struct input_means {
    double *exact;
    double *quantized; /* after quantization */
} input_means;

input_means input_means_of(arena *a, const statistics *s, const activation_params *params);

/* For each output channel: the mean of the float product minus that of the integer product.
 * `groups` is as in weight_rounding, and `weight` is as round_weight leaves it. */
double *mean_output_error(arena *a, const input_means *means, size_t groups, const matrix *weight,
                          const int8_matrix *rounded);

#endif
