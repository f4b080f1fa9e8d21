/* Quantizes the Convs of a plan, and the pools between them.
 *
 * A Conv's input has one fixed scale, and a factor for each channel (factors.c). The factors are
 * folded into the producing Conv where possible (folding.h), and are otherwise a pre-scale. A
 * residual with no pre-scale is quantized too, and so are the sums that it is added to, as other
 * runtimes need for an INT8 addition. Without fixed scales, only the weights become INT8.
 *
 *     convolutions_start -> convolutions_add, for each layer -> annotate_convolutions */
#ifndef QRT_QUANT_CONV_CONVOLUTIONS_H
#define QRT_QUANT_CONV_CONVOLUTIONS_H

#include "quant/calibrate/conv_statistics.h"
#include "quant/conv/filter.h"
#include "quant/linear/annotate.h"
#include "quant/parameters.h"

/* The factors, parameters and filters computed so far, in the scheme context's `kept` arena. */
typedef struct conv_cache {
    const scheme_context *scheme_context;
    const conv_statistics *conv_stats; /* NULL without calibration */
    map lists, factors, params, filters;
} conv_cache;

typedef struct conv_scheme {
    filter filter;
    const activation_params *per_pixel; /* NULL unless it has run-time scales */
    const qrt_quant *input_quant;       /* NULL, like the next two, if only weights are INT8 */
    const qrt_quant *residual_quant, *sum_quant;
} conv_scheme;

/* All the Convs under one set of rules. */
typedef struct conv_network {
    conv_cache *cache;
    arena *arena;
    layer_settings *const *settings; /* by node id; NULL unless it is a Conv to quantize */
    const layer_settings **fixed;    /* the same, for those with APPROACH_STATIC alone */
    const float **folded;            /* by value id: the factors folded into it, or NULL */
    bool *is_final;                  /* by value id: `folded` is final, even if NULL */
    conv_scheme *schemes;            /* by node id */
} conv_network;

/* As resolve_settings, for a Conv. */
layer_settings resolve_conv_settings(layer_settings settings, const node *conv, bool has_data);

/* Starts a network in `a`, and replaces each APPROACH_AUTO in `settings` with a choice. The
 * settings must be resolved, and calibration must have collected what they need. */
qrt_status convolutions_start(arena *a, conv_cache *cache, layer_settings *const *settings,
                              conv_network *net, qrt_error *error);

qrt_status convolutions_add(const conv_network *net, const node *conv, qrt_error *error);

/* Writes the network into a clone of the scheme context's graph. */
void annotate_convolutions(const conv_network *net, annotator *an);

/* The annotation for a consumer of `v` with these settings. Calibration must have seen `v`. */
const qrt_quant *feature_map_annotation(const conv_network *net, const value *v,
                                        const layer_settings *settings);

/* factors.c: channel factors. A feature map has one scale and zero point, but each channel is first
 * multiplied by a factor, whose inverse goes into the consumers' weights. So each channel has its
 * own step. */

/* Chooses one set of factors, in `a`, for feature maps that must share them. Returns NULL if the
 * settings rule factors out or little would be gained. Each factor is at least 1, and is exactly
 * representable in factor_record.h. */
const float *choose_factors(arena *a, const feature_map *const *maps, size_t count,
                            const layer_settings *settings);

/* A feature map's quantization parameters under `factors`, which may be NULL. With the default
 * calibrator, no calibration value saturates. */
activation_params feature_map_params(arena *a, const feature_map *fm, const float *factors,
                                     const layer_settings *settings);

#endif
