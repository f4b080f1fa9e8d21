/* Chooses how a group's input becomes bytes: SmoothQuant, with each channel's factor taken from
 * the estimated error of the outputs rather than from one exponent. */
#ifndef QRT_QUANT_SMOOTHING_H
#define QRT_QUANT_SMOOTHING_H

#include "quant/noise.h"

/* q = saturate(round(x * pre_scale / scale) + zero_point) */
typedef struct activation_grid {
    float scale;
    int32_t zero_point;
    const float *pre_scale; /* by channel; never zero, and negative where a channel is mirrored */
} activation_grid;

/* Nothing that calibration saw saturates on the result, which lives in `a`. */
activation_grid choose_grid(arena *a, const statistics *s, const noise_model *noise);

#endif
