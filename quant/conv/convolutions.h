/* Quantizes the Convs of a plan, and the pools between them.
 *
 * A Conv's input has one fixed scale. So has its residual, and the sums that this is added to, as
 * other runtimes need for an INT8 addition. Without fixed scales, only the weights become INT8. */
#ifndef QRT_QUANT_CONVOLUTIONS_H
#define QRT_QUANT_CONVOLUTIONS_H

#include "quant/annotate.h"
#include "quant/conv/filter.h"

/* One Conv under one set of settings. */
typedef struct conv_scheme {
    const node *conv;
    layer_settings settings;
    const qrt_quant *input_quant; /* NULL for weights alone, like the next two */
    const qrt_quant *residual_quant, *sum_quant;
    filter filter;
} conv_scheme;

/* The schemes and annotations that have been made so far, which live in the workshop's `kept`. */
typedef struct conv_shop {
    const workshop *workshop;
    const image_set *images; /* NULL without calibration */
    map schemes, grids;
} conv_shop;

/* The counterpart of resolve_settings. It leaves APPROACH_STATIC or APPROACH_WEIGHTS. */
layer_settings resolve_conv_settings(layer_settings settings, bool has_data);

/* `settings` are resolved, and calibration has kept what they need. */
qrt_status conv_scheme_for(conv_shop *shop, const node *conv, const layer_settings *settings,
                           const conv_scheme **result, qrt_error *error);

/* `schemes` are by node id, and NULL for the other nodes. */
void annotate_convolutions(conv_shop *shop, annotator *an, const conv_scheme *const *schemes);

#endif
