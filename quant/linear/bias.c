#include "quant/linear/noise.h"

/* Rounding errors do not cancel where values cluster within a step, as GELU's do just below zero.
 * The reservoir estimates only the mean error; the mean itself comes from all rows. */
input_means input_means_of(arena *a, const statistics *s, const activation_params *params)
{
    input_means means = {ARENA_NEW(a, double, s->channels), ARENA_NEW(a, double, s->channels)};
    size_t rows = statistics_reservoir_rows(s);
    float *errors = ARENA_NEW(a, float, s->channels);
    float *scaled = ARENA_NEW(a, float, s->channels);
    for (size_t row = 0; row < rows; row++) {
        const float scale = params_scale_row(params, s->reservoir + row * s->channels, scaled);
        for (size_t k = 0; k < params->channels; k++)
            errors[k] += rounding_error(scaled[k] / scale) * scale;
    }
    for (size_t k = 0; k < s->channels; k++) {
        double mean_error = (double)errors[k] / (double)rows;
        means.exact[k] = statistics_mean(s, k) * params->pre_scale[k];
        means.quantized[k] = means.exact[k] + mean_error;
    }
    return means;
}

double *mean_output_error(arena *a, const input_means *means, size_t groups, const matrix *weight,
                          const int8_matrix *rounded)
{
    const size_t columns = weight->columns, group_columns = columns / groups;
    double *errors = ARENA_NEW(a, double, columns);
    for (size_t i = 0; i < groups * weight->rows; i++) {
        const size_t k = i % weight->rows, first = i / weight->rows * group_columns;
        const float *row = weight->data + k * columns;
        const int8_t *integers = rounded->data + k * columns;
        const double exact = means->exact[i], quantized = means->quantized[i];
        for (size_t n = first; n < first + group_columns; n++)
            errors[n] +=
                exact * row[n] -
                quantized * ((float)(integers[n] - rounded->zero_points[n]) * rounded->scales[n]);
    }
    return errors;
}
