/* One Conv's weights and bias in INT8. */
#ifndef QRT_QUANT_FILTER_H
#define QRT_QUANT_FILTER_H

#include "quant/conv/images.h"
#include "quant/scheme.h"

typedef struct filter {
    int8_constant weight;
    const float *bias; /* NULL if the layer's own stays */
    double error;      /* as in layer_report */
} filter;

/* What the layer is fed; all zero for weights alone. */
typedef struct filter_input {
    const image *image;
    const double *coverage;
    float scale;
} filter_input;

/* The result is made in the workshop's `kept`. Fails on numbers that are not finite. */
qrt_status round_filter(const workshop *w, const node *conv, const layer_settings *settings,
                        const filter_input *input, filter *result, qrt_error *error);

#endif
