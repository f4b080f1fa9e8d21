/* Chooses the best fixed and run-time quantization parameters for an input, and measures each. */
#ifndef QRT_QUANT_LINEAR_CHOICE_H
#define QRT_QUANT_LINEAR_CHOICE_H

#include "quant/linear/noise.h"
#include "quant/parameters.h"

typedef struct params_choice {
    activation_params params;
    double error; /* the power of the added error, relative to that of the outputs */
} params_choice;

typedef struct params_choices {
    params_choice fixed;   /* not for APPROACH_DYNAMIC */
    params_choice per_row; /* not for APPROACH_STATIC */
} params_choices;

/* `weights` are all the matrices that multiply the input. `pre_scale` is NULL unless a tied table
 * has fixed it. Any other pre-scale in the result lives in `a`. */
params_choices choose_params(arena *a, const statistics *s, const layer_weight *weights,
                             size_t count, const layer_settings *settings, const float *pre_scale);

/* Parameters for run-time scales without calibration data. The zero point is low if `input` comes
 * from a one-sided activation function. */
activation_params params_without_data(arena *a, const value *input, size_t channels,
                                      bool symmetric);

/* smoothing.c: chooses a group's input parameters as SmoothQuant does, but takes each channel's
 * factor from the estimated output error rather than from one exponent. Returns fixed parameters,
 * in `a`, under which no calibration value saturates. Sets `clipping` to the error expected from
 * unseen data that goes further, in the units of rounding_noise. */
activation_params smoothed_params(arena *a, const statistics *s, const noise_model *noise,
                                  bool symmetric, double *clipping);

#endif
