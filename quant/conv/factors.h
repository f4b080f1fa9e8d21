/* Channel factors. A feature map has one scale and zero point, but each channel is first multiplied
 * by a factor, whose inverse goes into the consumers' weights. So each channel has its own step. */
#ifndef QRT_QUANT_CONV_FACTORS_H
#define QRT_QUANT_CONV_FACTORS_H

#include "quant/calibrate/conv_statistics.h"
#include "quant/parameters.h"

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
