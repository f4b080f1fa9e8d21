/* One Conv's weights and bias in INT8. */
#ifndef QRT_QUANT_CONV_FILTER_H
#define QRT_QUANT_CONV_FILTER_H

#include "quant/linear/scheme.h"

typedef struct filter {
    int8_constant weight;
    const float *bias; /* NULL if the layer's bias is unchanged */
} filter;

/* What is known of the Conv's input. Any field may be NULL, but `params` requires `statistics`. */
typedef struct filter_input {
    const statistics *statistics;
    const hessian *patches;
    const activation_params *params; /* NULL if only the weights are quantized */
} filter_input;

/* Quantizes the Conv's weights and bias into the context's `kept`. Fails on NaN or infinity. */
qrt_status quantize_filter(const scheme_context *ctx, const node *conv,
                           const layer_settings *settings, const filter_input *input,
                           filter *result, qrt_error *error);

/* A copy of `f` in `a`, sharing its integers, with each output channel multiplied by a positive
 * factor. `f` must have a bias, and `input_scale` is the scale of the Conv's input. */
filter scale_filter(arena *a, const filter *f, const float *factors, float input_scale);

#endif
