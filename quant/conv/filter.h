/* One Conv's weights and bias in INT8. */
#ifndef QRT_QUANT_CONV_FILTER_H
#define QRT_QUANT_CONV_FILTER_H

#include "quant/linear/scheme.h"

typedef struct filter {
    int8_constant weight;
    const float *bias; /* NULL if the layer's own stays */
} filter;

/* What the layer is fed. Any of them may be NULL, but a grid comes with its statistics. */
typedef struct filter_input {
    const statistics *statistics;
    const hessian *patches;
    const activation_params *params; /* NULL for weights alone */
} filter_input;

/* The result is made in the workshop's `kept`. Fails on numbers that are not finite. */
qrt_status round_filter(const scheme_context *w, const node *conv, const layer_settings *settings,
                        const filter_input *input, filter *result, qrt_error *error);

/* The same filter, in `a`, with each output channel multiplied by a positive factor. The integers
 * are shared. It has a bias, and its input has the scale `input_scale`. */
filter scale_filter(arena *a, const filter *f, const float *factors, float input_scale);

#endif
