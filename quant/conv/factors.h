/* How an image becomes bytes. It has one scale and zero point, but each channel is first multiplied
 * by a factor, whose inverse goes into the weights that read it. That gives each channel a step of
 * its own. */
#ifndef QRT_QUANT_CONV_FACTORS_H
#define QRT_QUANT_CONV_FACTORS_H

#include "quant/conv/statistics.h"
#include "quant/parameters.h"

/* One set of factors for images that must share them, in `a`. They are NULL if the settings rule
 * factors out, or little would be gained. They are at least 1, and the record of units.h
 * holds them exactly. */
const float *choose_factors(arena *a, const image *const *images, size_t count,
                            const layer_settings *settings);

/* The grid of an image under `factors`, which may be NULL. With the default calibrator, nothing
 * that calibration saw saturates on it. */
activation_params image_params(arena *a, const image *im, const float *factors,
                               const layer_settings *settings);

#endif
