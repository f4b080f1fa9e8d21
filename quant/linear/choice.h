/* The best fixed and run-time grids that settings allow for an input, and their measured error. */
#ifndef QRT_QUANT_LINEAR_CHOICE_H
#define QRT_QUANT_LINEAR_CHOICE_H

#include "quant/linear/noise.h"
#include "quant/parameters.h"

typedef struct params_choice {
    activation_params params;
    double error; /* the power that it adds to the outputs, over theirs */
} params_choice;

typedef struct params_choices {
    params_choice fixed;   /* not for APPROACH_DYNAMIC */
    params_choice per_row; /* not for APPROACH_STATIC */
} params_choices;

/* `weights` are all that multiply the input. `pre_scale` is NULL unless a tied table has settled
 * it; other pre-scales live in `a`. */
params_choices choose_params(arena *a, const statistics *s, const layer_weight *weights,
                             size_t count, const layer_settings *settings, const float *pre_scale);

/* With no data: run-time scales, with a low zero point if `input` comes from an activation function
 * that is one-sided. */
activation_params params_without_data(arena *a, const value *input, size_t channels,
                                      bool symmetric);

#endif
