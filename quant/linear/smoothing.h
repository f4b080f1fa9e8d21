/* Chooses how a group's input becomes bytes: SmoothQuant, with each channel's factor taken from
 * the estimated error of the outputs rather than from one exponent. */
#ifndef QRT_QUANT_LINEAR_SMOOTHING_H
#define QRT_QUANT_LINEAR_SMOOTHING_H

#include "quant/linear/noise.h"

/* Nothing that calibration saw saturates on the result, which is fixed and lives in `a`. `clipping`
 * is the error expected from data that goes further, in the units of rounding_noise. */
activation_params smoothed_params(arena *a, const statistics *s, const noise_model *noise,
                                  bool symmetric, double *clipping);

#endif
