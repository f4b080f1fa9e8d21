/* The best fixed and run-time grids that settings allow for an input, and their measured error. */
#ifndef QRT_QUANT_LINEAR_CHOICE_H
#define QRT_QUANT_LINEAR_CHOICE_H

#include "quant/linear/noise.h"
#include "quant/parameters.h"

typedef struct grid_choice {
    activation_grid grid;
    double error; /* the power that it adds to the outputs, over theirs */
} grid_choice;

typedef struct grid_choices {
    grid_choice fixed;   /* not for APPROACH_DYNAMIC */
    grid_choice per_row; /* not for APPROACH_STATIC */
} grid_choices;

/* `weights` are all that multiply the input. `pre_scale` is NULL unless a tied table has settled
 * it; other pre-scales live in `a`. */
grid_choices choose_grids(arena *a, const statistics *s, const layer_weight *weights, size_t count,
                          const layer_settings *settings, const float *pre_scale);

/* With no data: run-time scales, with a low zero point if `input` comes from an activation function
 * that is one-sided. */
activation_grid grid_without_data(arena *a, const value *input, size_t channels, bool symmetric);

#endif
