#include "quant/linear/noise.h"

#include "core/base/order.h"

#include <math.h>
#include <stdlib.h>

/* A weight's largest columns each get a probe, and its other columns share the remaining probes. */
enum { PROBES_PER_WEIGHT = 96, LARGEST_PROBES = 32 };

/* A weight's error repeats in every row of a sample, whereas activations' errors average out. So it
 * does more harm than its power suggests. */
#define WEIGHT_ERROR_HARM 2

/* A row of zeros counts as this fraction of the largest row, so that no gain is zero. */
#define MIN_RELATIVE_GAIN 1e-6F

static float *row_norms(arena *a, const layer_weight *weights, size_t count)
{
    size_t channels = weights[0].matrix.rows;
    float *norms = ARENA_NEW(a, float, channels);
    for (size_t k = 0; k < channels; k++) {
        double sum = 0;
        for (const layer_weight *w = weights; w < weights + count; w++)
            sum += squared_products(w->matrix.data + k * w->matrix.columns, w->importance,
                                    w->matrix.columns);
        norms[k] = (float)sqrt(sum);
    }
    const float greatest = greatest_magnitude(norms, channels);
    const float least = greatest > 0 ? larger(greatest * MIN_RELATIVE_GAIN, FLT_MIN) : 1;
    for (size_t k = 0; k < channels; k++)
        norms[k] = larger(norms[k], least);
    return norms;
}

static void weigh_rows(noise_model *m, const statistics *s)
{
    const size_t rows = statistics_reservoir_rows(s);
    double powers[RESERVOIR_ROWS] = {0}, sorted[RESERVOIR_ROWS] = {0};
    for (size_t row = 0; row < rows; row++)
        sorted[row] = powers[row] =
            squared_products(s->reservoir + row * s->channels, m->gains, s->channels);
    qsort(sorted, rows, sizeof *sorted, doubles_ascending);
    const double median = sorted[rows / 2];
    double total = 0;
    for (size_t row = 0; row < rows; row++) {
        m->row_shares[row] = powers[row] > median && median > 0 ? median / powers[row] : 1;
        total += m->row_shares[row];
    }
    for (size_t row = 0; row < rows; row++) {
        m->row_shares[row] /= total;
        m->signal += m->row_shares[row] * powers[row];
    }
    if (m->signal == 0)
        m->signal = 1;
}

/* ---- Probes ---- */

/* A column's effect is its largest |weight| * input peak, times its importance. */
static const size_t *columns_by_effect(arena *a, const statistics *s, const layer_weight *weight)
{
    const size_t count = weight->matrix.columns;
    float *greatest = ARENA_NEW(a, float, count);
    for (size_t k = 0; k < s->channels; k++) {
        const float *row = weight->matrix.data + k * count;
        float peak = larger(s->peaks[SIDE_HIGH].first[k], s->peaks[SIDE_LOW].first[k]);
        for (size_t n = 0; n < count; n++)
            greatest[n] = larger(greatest[n], fabsf(row[n]) * peak);
    }
    double *effects = ARENA_NEW(a, double, count);
    for (size_t n = 0; n < count; n++)
        effects[n] = greatest[n] * weight->importance[n];
    return indices_greatest_first(a, effects, count);
}

/* The rank, among the columns sorted largest first, of the first one that `probe` represents. */
static size_t first_rank(size_t probe, size_t columns)
{
    if (probe <= LARGEST_PROBES || columns <= PROBES_PER_WEIGHT)
        return probe;
    return LARGEST_PROBES + (probe - LARGEST_PROBES) * (columns - LARGEST_PROBES) /
                                (PROBES_PER_WEIGHT - LARGEST_PROBES);
}

static size_t probe_count(const layer_weight *weight, bool per_tensor)
{
    if (per_tensor)
        return 1;
    return weight->matrix.columns < PROBES_PER_WEIGHT ? weight->matrix.columns : PROBES_PER_WEIGHT;
}

static void probe_columns(arena *a, const statistics *s, const layer_weight *weight, noise_model *m,
                          size_t first_probe)
{
    const matrix *w = &weight->matrix;
    const size_t *columns = columns_by_effect(a, s, weight);
    const size_t count = probe_count(weight, false);
    size_t chosen[PROBES_PER_WEIGHT];
    for (size_t i = 0; i < count; i++) {
        size_t first = first_rank(i, w->columns);
        size_t end = first_rank(i + 1, w->columns);
        chosen[i] = columns[(first + end) / 2];
        m->shares[first_probe + i] =
            (double)(end - first) * pow(weight->importance[chosen[i]], 2) * weight->error_left;
    }
    for (size_t k = 0; k < w->rows; k++) {
        float *probes = m->probes.data + k * m->probes.columns + first_probe;
        for (size_t i = 0; i < count; i++)
            probes[i] = fabsf(w->data[k * w->columns + chosen[i]]);
    }
}

/* With a per-tensor scale, one probe of each row's greatest magnitude represents every column. */
static void probe_tensor(const layer_weight *weight, noise_model *m, size_t probe)
{
    const matrix *w = &weight->matrix;
    for (size_t n = 0; n < w->columns; n++)
        m->shares[probe] += pow(weight->importance[n], 2) * weight->error_left;
    for (size_t k = 0; k < w->rows; k++)
        m->probes.data[k * m->probes.columns + probe] =
            greatest_magnitude(w->data + k * w->columns, w->columns);
}

noise_model noise_model_create(arena *a, const statistics *s, const layer_weight *weights,
                               size_t count, bool per_tensor)
{
    size_t probes = 0;
    for (size_t i = 0; i < count; i++)
        probes += probe_count(&weights[i], per_tensor);
    noise_model m = {.channels = s->channels,
                     .variances = ARENA_NEW(a, double, s->channels),
                     .gains = row_norms(a, weights, count),
                     .probes = {s->channels, probes, ARENA_NEW(a, float, (s->channels * probes))},
                     .shares = ARENA_NEW(a, double, probes),
                     .probe_peaks = ARENA_NEW(a, float, probes),
                     .row = ARENA_NEW(a, float, (3 * s->channels))};
    weigh_rows(&m, s);
    for (size_t k = 0; k < s->channels; k++)
        m.variances[k] = statistics_variance(s, k);
    size_t first_probe = 0;
    for (size_t i = 0; i < count; i++) {
        if (per_tensor)
            probe_tensor(&weights[i], &m, first_probe);
        else
            probe_columns(a, s, &weights[i], &m, first_probe);
        first_probe += probe_count(&weights[i], per_tensor);
    }
    return m;
}

/* ---- Estimates ---- */

double weight_scale_power(const noise_model *m, const float *steps)
{
    const size_t count = m->probes.columns;
    float *greatest = m->probe_peaks;
    memset(greatest, 0, count * sizeof *greatest);
    for (size_t k = 0; k < m->channels; k++) {
        const float *row = m->probes.data + k * count;
        float step = steps[k];
        for (size_t i = 0; i < count; i++)
            greatest[i] = larger(greatest[i], row[i] * step);
    }
    double power = 0;
    for (size_t i = 0; i < count; i++) {
        double scale = (double)greatest[i] / WEIGHT_MAX;
        power += m->shares[i] * scale * scale;
    }
    return power;
}

double rounding_noise(const noise_model *m, const float *steps)
{
    double from_activation = 0;
    double integer_variance = 0;
    for (size_t k = 0; k < m->channels; k++) {
        double step = steps[k];
        from_activation += step * step * m->gains[k] * m->gains[k];
        integer_variance += m->variances[k] / (step * step);
    }
    return ROUNDING_VARIANCE * (from_activation + integer_variance * weight_scale_power(m, steps));
}

double measured_noise(const noise_model *m, const statistics *s, const activation_params *params)
{
    const size_t channels = m->channels;
    float *errors = m->row, *steps = errors + channels, *means = steps + channels;
    for (size_t k = 0; k < channels; k++) {
        steps[k] = 1 / fabsf(params->pre_scale[k]);
        means[k] = (float)statistics_mean(s, k);
    }
    double from_activation = 0, scaled_variance = 0;
    for (size_t row = 0; row < statistics_reservoir_rows(s); row++) {
        const float *x = s->reservoir + row * channels;
        const float scale = params_scale_row(params, x, errors), inverse = 1 / scale;
        for (size_t k = 0; k < channels; k++)
            errors[k] = rounding_error(errors[k] * inverse) * scale * steps[k];
        from_activation += m->row_shares[row] * squared_products(errors, m->gains, channels);
        for (size_t k = 0; k < channels; k++)
            errors[k] = x[k] - means[k];
        scaled_variance +=
            m->row_shares[row] * squared_products(errors, params->pre_scale, channels);
    }
    return from_activation +
           WEIGHT_ERROR_HARM * ROUNDING_VARIANCE * scaled_variance * weight_scale_power(m, steps);
}

double seen_clipping(const noise_model *m, const statistics *s, const activation_params *params)
{
    const float above = params->scale * (float)(ACTIVATION_MAX - params->zero_point);
    const float below = params->scale * (float)params->zero_point;
    for (size_t k = 0; k < m->channels; k++) {
        const float factor = params->pre_scale[k];
        m->row[k] = larger(larger(s->peaks[SIDE_HIGH].first[k] - above / factor, 0),
                           s->peaks[SIDE_LOW].first[k] - below / factor);
    }
    return squared_products(m->row, m->gains, m->channels) / (double)s->rows;
}
