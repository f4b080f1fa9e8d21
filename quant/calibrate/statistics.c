#include "quant/calibrate/statistics.h"

#include "core/base/order.h"
#include "quant/numeric.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static float *lowest_floats(arena *a, size_t count)
{
    float *numbers = ARENA_NEW(a, float, count);
    for (size_t i = 0; i < count; i++)
        numbers[i] = -INFINITY;
    return numbers;
}

statistics *statistics_create(arena *a, size_t channels)
{
    statistics *s = ARENA_NEW(a, statistics, 1);
    s->channels = channels;
    for (side which = 0; which < SIDES; which++)
        s->peaks[which] = (peaks){.first = lowest_floats(a, channels),
                                  .second = lowest_floats(a, channels),
                                  .sum = ARENA_NEW(a, double, channels),
                                  .open = lowest_floats(a, channels)};
    s->sum = ARENA_NEW(a, double, channels);
    s->squares = ARENA_NEW(a, double, channels);
    s->reservoir = ARENA_NEW(a, float, (RESERVOIR_ROWS * channels));
    s->whole = distribution_create(a, false);
    return s;
}

static void offer_to_reservoir(statistics *s, const float *row)
{
    size_t slot = s->rows < RESERVOIR_ROWS ? s->rows : random_number(s->rows) % (s->rows + 1);
    if (slot < RESERVOIR_ROWS)
        memcpy(s->reservoir + slot * s->channels, row, s->channels * sizeof *row);
}

void statistics_add_row(statistics *s, const float *row)
{
    const size_t channels = s->channels;
    float *high = s->peaks[SIDE_HIGH].open;
    float *low = s->peaks[SIDE_LOW].open;
    for (size_t k = 0; k < channels; k++) {
        float x = row[k];
        high[k] = larger(high[k], x);
        low[k] = larger(low[k], -x);
    }
    for (size_t k = 0; k < channels; k++) {
        double x = row[k];
        s->sum[k] += x;
        s->squares[k] += x * x;
    }
    if (s->whole.histogram)
        histogram_add(s->whole.histogram, row, channels);
    offer_to_reservoir(s, row);
    s->rows++;
    s->open_rows++;
}

static void close_peaks(const peaks *p, size_t channels)
{
    for (size_t k = 0; k < channels; k++) {
        float peak = p->open[k];
        float first = p->first[k];
        p->second[k] = larger(p->second[k], smaller(first, peak));
        p->first[k] = larger(first, peak);
        p->sum[k] += peak;
        p->open[k] = -INFINITY;
    }
}

void statistics_end_sample(statistics *s)
{
    if (s->open_rows == 0)
        return;
    /* The channels' peaks give the tensor's, with no second pass over the rows. */
    s->whole.open = (interval){-interval_of(s->peaks[SIDE_LOW].open, s->channels).high,
                               interval_of(s->peaks[SIDE_HIGH].open, s->channels).high};
    distribution_end_sample(&s->whole);
    for (side which = 0; which < SIDES; which++)
        close_peaks(&s->peaks[which], s->channels);
    s->open_rows = 0;
    s->samples++;
}

bool statistics_finite(const statistics *s)
{
    for (size_t k = 0; k < s->channels; k++)
        if (!isfinite(s->squares[k]))
            return false;
    return true;
}

size_t statistics_reservoir_rows(const statistics *s)
{
    return s->rows < RESERVOIR_ROWS ? s->rows : RESERVOIR_ROWS;
}

double statistics_mean(const statistics *s, size_t channel)
{
    return s->sum[channel] / (double)s->rows;
}

double statistics_variance(const statistics *s, size_t channel)
{
    double mean = statistics_mean(s, channel);
    return fmax(s->squares[channel] / (double)s->rows - mean * mean, 0);
}

interval statistics_clipped_channel(const statistics *s, size_t channel, interval range)
{
    return (interval){larger(smaller(-s->peaks[SIDE_LOW].first[channel], 0), range.low),
                      smaller(larger(s->peaks[SIDE_HIGH].first[channel], 0), range.high)};
}

double median_of_positive(arena *a, const double *numbers, size_t count)
{
    double *positive = ARENA_NEW(a, double, count + 1);
    size_t found = 0;
    for (size_t i = 0; i < count; i++)
        if (numbers[i] > 0)
            positive[found++] = numbers[i];
    qsort(positive, found, sizeof *positive, doubles_ascending);
    return positive[found ? (found - 1) / 2 : 0];
}

static int greatest_first(const void *left, const void *right, void *numbers)
{
    const size_t l = *(const size_t *)left, r = *(const size_t *)right;
    const int order = doubles_ascending((double *)numbers + r, (double *)numbers + l);
    return order ? order : (l > r) - (l < r);
}

const size_t *indices_greatest_first(arena *a, const double *numbers, size_t count)
{
    size_t *indices = ARENA_NEW(a, size_t, count);
    for (size_t i = 0; i < count; i++)
        indices[i] = i;
    qsort_r(indices, count, sizeof *indices, greatest_first, (void *)numbers);
    return indices;
}
