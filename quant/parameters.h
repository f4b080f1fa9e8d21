/* The quantization parameters of a layer's input: q = saturate(round(x * pre_scale / scale) +
 * zero_point). */
#ifndef QRT_QUANT_PARAMETERS_H
#define QRT_QUANT_PARAMETERS_H

#include "core/base/memory.h"
#include "qrt/plugin.h"
#include "quant/numeric.h"

/* Symmetric parameters use this zero point, and are stored as int8 with no zero point. */
#define SYMMETRIC_ZERO_POINT 128

typedef struct activation_params {
    size_t channels;
    bool per_row, symmetric;
    float scale;            /* unless per_row */
    int32_t zero_point;     /* among 0 to 255 */
    const float *pre_scale; /* never zero, and negative where a channel is mirrored */
} activation_params;

/* A pre-scale of all ones. */
float *unit_factors(arena *a, size_t channels);

/* Fixed parameters that span `range`, the range of the pre-scaled input, which includes zero. */
activation_params params_spanning(interval range, bool symmetric, const float *pre_scale,
                                  size_t channels);

/* The run-time scale of a row whose pre-scaled minimum and maximum are `extremes`. */
float run_time_scale(interval extremes, int32_t zero_point);

/* Fills `scaled` with the pre-scaled row, and returns the scale that the row gets. */
float params_scale_row(const activation_params *params, const float *row, float *scaled);

/* The annotation that expresses `params`, allocated wholly in `a`. */
const qrt_quant *params_annotation(arena *a, const activation_params *params);

#endif
