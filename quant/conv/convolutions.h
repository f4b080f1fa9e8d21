/* Quantizes the Convs of a plan, and the pools between them.
 *
 * A Conv's input has one fixed scale, and a factor for each channel (factors.h). The factors are
 * folded into the layer before where they can be (folding.h), and are otherwise a pre-scale. A
 * residual with no pre-scale is rounded too, and so are the sums that it is added to, as other
 * runtimes need for an INT8 addition. Without fixed scales, only the weights become INT8.
 *
 *     convolutions_start -> convolutions_add, for each layer -> annotate_convolutions */
#ifndef QRT_QUANT_CONV_CONVOLUTIONS_H
#define QRT_QUANT_CONV_CONVOLUTIONS_H

#include "quant/conv/filter.h"
#include "quant/conv/statistics.h"
#include "quant/linear/annotate.h"

/* The factors, grids and filters made so far. They live in the workshop's `kept`. */
typedef struct conv_shop {
    const scheme_context *scheme_context;
    const conv_statistics *images; /* NULL without calibration */
    map lists, factors, grids, filters;
} conv_shop;

typedef struct conv_scheme {
    filter filter;
    const activation_params *per_pixel; /* NULL unless it has run-time scales */
    const qrt_quant *input_quant;       /* NULL for weights alone, and so are the next two */
    const qrt_quant *residual_quant, *sum_quant;
} conv_scheme;

/* All the Convs under one set of rules. */
typedef struct conv_network {
    conv_shop *shop;
    arena *arena;
    layer_settings *const *settings; /* by node id; NULL unless it is a Conv to quantize */
    const layer_settings **fixed;    /* the same, for those with APPROACH_STATIC alone */
    const float **folded;            /* by value id: the factors that it comes with, or NULL */
    bool *settled;                   /* by value id: its factors are `folded`, even if NULL */
    conv_scheme *schemes;            /* by node id */
} conv_network;

/* The counterpart of resolve_settings. */
layer_settings resolve_conv_settings(layer_settings settings, const node *conv, bool has_data);

/* `settings` are resolved, and calibration has kept what they need. This settles each approach that
 * is still APPROACH_AUTO. The result lives in `a`. */
qrt_status convolutions_start(arena *a, conv_shop *shop, layer_settings *const *settings,
                              conv_network *net, qrt_error *error);

qrt_status convolutions_add(const conv_network *net, const node *conv, qrt_error *error);

/* Writes the network into a clone of the workshop's graph. */
void annotate_convolutions(const conv_network *net, annotator *an);

/* The annotation that a reader with these settings gives `v`, which calibration has seen. */
const qrt_quant *image_annotation(const conv_network *net, const value *v,
                                  const layer_settings *settings);

#endif
