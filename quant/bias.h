/* Bias correction: rounding shifts the mean of a layer's output, and its bias can shift it back. */
#ifndef QRT_QUANT_BIAS_H
#define QRT_QUANT_BIAS_H

#include "quant/noise.h"

/* By input channel. */
typedef struct input_means {
    double *exact;
    double *quantized; /* of what the INT8 layer sees, which is pre-scaled */
} input_means;

input_means input_means_of(arena *a, const statistics *s, const activation_grid *grid);

/* By output channel: the mean of the float product, less that of the integer one. */
double *mean_output_error(arena *a, const input_means *means, const matrix *weight,
                          const int8_matrix *rounded);

#endif
