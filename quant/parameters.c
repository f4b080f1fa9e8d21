#include "quant/parameters.h"

#include "core/ops/math/quantize.h"

float *unit_factors(arena *a, size_t channels)
{
    float *factors = ARENA_NEW(a, float, channels);
    for (size_t k = 0; k < channels; k++)
        factors[k] = 1;
    return factors;
}

activation_params params_spanning(interval range, bool symmetric, const float *pre_scale,
                                  size_t channels)
{
    const double step = symmetric ? (double)interval_magnitude(range) / INT8_MAX
                                  : ((double)range.high - range.low) / ACTIVATION_MAX;
    const float scale = larger((float)step, MIN_STEP);
    const int32_t zero_point =
        symmetric ? SYMMETRIC_ZERO_POINT : (int32_t)nearest_integer(-range.low / scale);
    return (activation_params){channels, false, symmetric, scale, zero_point, pre_scale};
}

float run_time_scale(interval extremes, int32_t zero_point)
{
    return larger(larger(extremes.high, SMALLEST_ROW_RANGE) / (float)(ACTIVATION_MAX - zero_point),
                  -extremes.low / smaller((float)zero_point, INT8_MAX));
}

float params_scale_row(const activation_params *params, const float *row, float *scaled)
{
    const size_t channels = params->channels;
    const float *pre_scale = params->pre_scale;
    for (size_t k = 0; k < channels; k++)
        scaled[k] = row[k] * pre_scale[k];
    return params->per_row ? run_time_scale(interval_of(scaled, channels), params->zero_point)
                           : params->scale;
}

const qrt_quant *params_annotation(arena *a, const activation_params *params)
{
    qrt_quant quant = {.size = sizeof quant,
                       .type = params->symmetric ? QRT_I8 : QRT_U8,
                       .granularity = params->per_row ? QRT_PER_ROW : QRT_PER_TENSOR};
    if (!params->per_row)
        quant.scales = arena_copy(a, &params->scale, sizeof params->scale);
    if (!params->symmetric)
        quant.zero_points = arena_copy(a, &params->zero_point, sizeof params->zero_point);
    const interval factors = interval_of(params->pre_scale, params->channels);
    if (factors.low != 1 || factors.high != 1)
        quant.pre_scale = arena_copy(a, params->pre_scale, params->channels * sizeof(float));
    return arena_copy(a, &quant, sizeof quant);
}
