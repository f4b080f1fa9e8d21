/* Chooses a group's input parameters as SmoothQuant does, but takes each channel's factor from the
 * estimated output error rather than from one exponent. */
#ifndef QRT_QUANT_LINEAR_SMOOTHING_H
#define QRT_QUANT_LINEAR_SMOOTHING_H

#include "quant/linear/noise.h"

/* Returns fixed parameters, in `a`, under which no calibration value saturates. Sets `clipping` to
 * the error expected from unseen data that goes further, in the units of rounding_noise. */
activation_params smoothed_params(arena *a, const statistics *s, const noise_model *noise,
                                  bool symmetric, double *clipping);

#endif
