#include "quant/noise.h"

#include "quant/numeric.h"

#include <math.h>

enum { PROBES_PER_WEIGHT = 128 };

#define ROUNDING_VARIANCE (1.0 / 12)

/* A row of zeros counts as this share of the largest row, so that gains can be divided by. */
#define MIN_RELATIVE_GAIN 1e-6

static double sum_of_squares(const float *numbers, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (double)numbers[i] * numbers[i];
    return sum;
}

static double *row_norms(arena *a, const matrix *weights, size_t count)
{
    size_t channels = weights[0].rows;
    double *norms = ARENA_NEW(a, double, channels);
    double greatest = 0;
    for (size_t k = 0; k < channels; k++) {
        for (const matrix *w = weights; w < weights + count; w++)
            norms[k] += sum_of_squares(w->data + k * w->columns, w->columns);
        norms[k] = sqrt(norms[k]);
        greatest = fmax(greatest, norms[k]);
    }
    double least = greatest > 0 ? greatest * MIN_RELATIVE_GAIN : 1;
    for (size_t k = 0; k < channels; k++)
        norms[k] = fmax(norms[k], least);
    return norms;
}

static size_t probe_count(const matrix *weight, bool per_tensor)
{
    if (per_tensor)
        return 1;
    return weight->columns < PROBES_PER_WEIGHT ? weight->columns : PROBES_PER_WEIGHT;
}

/* With one scale for a whole weight, its rows' greatest magnitudes act as every column. */
static void probe_row(const float *row, size_t columns, bool per_tensor, float *probes,
                      size_t count)
{
    if (per_tensor) {
        for (size_t n = 0; n < columns; n++)
            probes[0] = larger(probes[0], fabsf(row[n]));
        return;
    }
    for (size_t i = 0; i < count; i++)
        probes[i] = fabsf(row[i * columns / count]);
}

static void take_probes(arena *a, noise_model *m, const matrix *weights, size_t count,
                        bool per_tensor)
{
    size_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += probe_count(&weights[i], per_tensor);
    m->probes = (matrix){m->channels, total, ARENA_NEW(a, float, (m->channels * total))};
    m->shares = ARENA_NEW(a, double, total);
    m->probe_peaks = ARENA_NEW(a, float, total);
    size_t first = 0;
    for (const matrix *w = weights; w < weights + count; w++) {
        size_t probes = probe_count(w, per_tensor);
        for (size_t k = 0; k < m->channels; k++)
            probe_row(w->data + k * w->columns, w->columns, per_tensor,
                      m->probes.data + k * total + first, probes);
        for (size_t i = 0; i < probes; i++)
            m->shares[first++] = (double)w->columns / (double)probes;
    }
}

noise_model noise_model_create(arena *a, const statistics *s, const matrix *weights, size_t count,
                               bool per_tensor)
{
    noise_model m = {.channels = s->channels,
                     .variances = ARENA_NEW(a, double, s->channels),
                     .gains = row_norms(a, weights, count)};
    for (size_t k = 0; k < s->channels; k++)
        m.variances[k] = statistics_variance(s, k);
    take_probes(a, &m, weights, count, per_tensor);
    return m;
}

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
