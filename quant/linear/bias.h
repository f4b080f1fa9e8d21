/* Bias correction: rounding shifts the mean of a layer's output, and its bias can shift it back. */
#ifndef QRT_QUANT_LINEAR_BIAS_H
#define QRT_QUANT_LINEAR_BIAS_H

#include "quant/linear/noise.h"

/* By input channel, times its pre-scale. */
typedef struct input_means {
    double *exact;
    double *quantized; /* of what the INT8 layer sees */
} input_means;

input_means input_means_of(arena *a, const statistics *s, const activation_params *params);

/* By output channel: the mean of the float product, less that of the integer one. `groups` is as in
 * weight_rounding, and `weight` as round_weight leaves it. */
double *mean_output_error(arena *a, const input_means *means, size_t groups, const matrix *weight,
                          const int8_matrix *rounded);

#endif
