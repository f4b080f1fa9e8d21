/* Bias correction: rounding shifts the mean of a layer's output, and its bias can shift it back. */
#ifndef QRT_QUANT_LINEAR_BIAS_H
#define QRT_QUANT_LINEAR_BIAS_H

#include "quant/linear/noise.h"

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
