#include "quant/noise.h"

#include "quant/numeric.h"

#include <math.h>
#include <stdlib.h>

/* Of a weight's columns, the loudest are each a probe, and the rest share the other probes. */
enum { PROBES_PER_WEIGHT = 96, LOUDEST_PROBES = 32 };

#define ROUNDING_VARIANCE (1.0 / 12)

/* A row of zeros counts as this share of the largest row, so that gains can be divided by. */
#define MIN_RELATIVE_GAIN 1e-6

static double squared_row_norm(const layer_weight *weight, size_t k)
{
    const float *row = weight->matrix.data + k * weight->matrix.columns;
    double sum = 0;
    for (size_t n = 0; n < weight->matrix.columns; n++) {
        double effect = row[n] * weight->importance[n];
        sum += effect * effect;
    }
    return sum;
}

static double *row_norms(arena *a, const layer_weight *weights, size_t count)
{
    size_t channels = weights[0].matrix.rows;
    double *norms = ARENA_NEW(a, double, channels);
    double greatest = 0;
    for (size_t k = 0; k < channels; k++) {
        for (size_t i = 0; i < count; i++)
            norms[k] += squared_row_norm(&weights[i], k);
        norms[k] = sqrt(norms[k]);
        greatest = fmax(greatest, norms[k]);
    }
    double least = greatest > 0 ? greatest * MIN_RELATIVE_GAIN : 1;
    for (size_t k = 0; k < channels; k++)
        norms[k] = fmax(norms[k], least);
    return norms;
}

/* ---- Probes ---- */

typedef struct column {
    size_t index;
    float loudness; /* the greatest effect that one input has had through it */
} column;

static int louder_first(const void *left, const void *right)
{
    const column *a = left;
    const column *b = right;
    if (a->loudness != b->loudness)
        return a->loudness > b->loudness ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static const column *columns_by_loudness(arena *a, const statistics *s, const layer_weight *weight)
{
    const size_t count = weight->matrix.columns;
    float *greatest = ARENA_NEW(a, float, count);
    for (size_t k = 0; k < s->channels; k++) {
        const float *row = weight->matrix.data + k * count;
        float peak = larger(s->peaks[SIDE_HIGH].first[k], s->peaks[SIDE_LOW].first[k]);
        for (size_t n = 0; n < count; n++)
            greatest[n] = larger(greatest[n], fabsf(row[n]) * peak);
    }
    column *columns = ARENA_NEW(a, column, count);
    for (size_t n = 0; n < count; n++)
        columns[n] = (column){n, greatest[n] * weight->importance[n]};
    qsort(columns, count, sizeof *columns, louder_first);
    return columns;
}

/* Where the run of columns that `probe` stands for starts, among those sorted by loudness. */
static size_t first_rank(size_t probe, size_t columns)
{
    if (probe <= LOUDEST_PROBES || columns <= PROBES_PER_WEIGHT)
        return probe;
    return LOUDEST_PROBES + (probe - LOUDEST_PROBES) * (columns - LOUDEST_PROBES) /
                                (PROBES_PER_WEIGHT - LOUDEST_PROBES);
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
    const column *columns = columns_by_loudness(a, s, weight);
    const size_t count = probe_count(weight, false);
    size_t chosen[PROBES_PER_WEIGHT];
    for (size_t i = 0; i < count; i++) {
        size_t first = first_rank(i, w->columns);
        size_t end = first_rank(i + 1, w->columns);
        chosen[i] = columns[(first + end) / 2].index;
        m->shares[first_probe + i] = (double)(end - first) * pow(weight->importance[chosen[i]], 2);
    }
    for (size_t k = 0; k < w->rows; k++) {
        float *probes = m->probes.data + k * m->probes.columns + first_probe;
        for (size_t i = 0; i < count; i++)
            probes[i] = fabsf(w->data[k * w->columns + chosen[i]]);
    }
}

/* With one scale for a whole weight, its rows' greatest magnitudes stand for every column. */
static void probe_tensor(const layer_weight *weight, noise_model *m, size_t probe)
{
    const matrix *w = &weight->matrix;
    for (size_t n = 0; n < w->columns; n++)
        m->shares[probe] += pow(weight->importance[n], 2);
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
                     .probe_peaks = ARENA_NEW(a, float, probes)};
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
