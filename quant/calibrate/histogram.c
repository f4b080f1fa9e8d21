#include "quant/calibrate/histogram.h"

#include "quant/numeric.h"

/* Small enough for any real tensor, and large enough to have an inverse. */
#define LEAST_WIDTH 0x1p-100F

static void widen(histogram *h, float magnitude)
{
    if (h->total == 0)
        h->width = LEAST_WIDTH;
    size_t merged = 1;
    while (magnitude / HISTOGRAM_BINS >= h->width) {
        h->width *= 2;
        merged = merged < HISTOGRAM_BINS ? 2 * merged : merged;
    }
    for (size_t negative = 0; merged > 1 && negative < 2; negative++) {
        uint64_t *counts = h->counts[negative];
        for (size_t bin = 1; bin < HISTOGRAM_BINS; bin++) {
            counts[bin / merged] += counts[bin];
            counts[bin] = 0;
        }
    }
}

void histogram_add(histogram *h, const float *numbers, size_t count)
{
    if (count == 0 || !all_finite(numbers, count))
        return;
    const interval seen = interval_of(numbers, count);
    widen(h, interval_magnitude(seen));
    h->least = h->total ? smaller(h->least, seen.low) : seen.low;
    h->greatest = h->total ? larger(h->greatest, seen.high) : seen.high;
    h->total += count;
    const float inverse = 1 / h->width;
    for (size_t i = 0; i < count; i++)
        h->counts[numbers[i] < 0][(int)(fabsf(numbers[i]) * inverse)]++;
}

/* Spreads `amount` evenly over the bin positions `from` to `to`. Each bin gets a whole number, so
 * that a lone value in a sparse tail does not fill two bins. */
static void spread(double amount, double from, double to, size_t count, double *bins)
{
    if (to < 0 || from > (double)count)
        return;
    if (to <= from) {
        bins[(size_t)fmin(from, (double)count - 1)] += amount;
        return;
    }
    const double density = amount / (to - from);
    for (size_t bin = (size_t)fmax(from, 0); bin < count && (double)bin < to; bin++)
        bins[bin] += round(density * (fmin(to, (double)bin + 1) - from)) -
                     round(density * (fmax(from, (double)bin) - from));
}

void histogram_regroup(const histogram *h, bool magnitudes, double low, double high, size_t count,
                       double *bins)
{
    memset(bins, 0, count * sizeof *bins);
    if (count == 0 || !(high > low))
        return;
    for (size_t negative = 0; negative < 2; negative++) {
        const double extreme = negative ? -h->least : h->greatest;
        const bool mirrored = negative && !magnitudes;
        for (size_t bin = 0; bin < HISTOGRAM_BINS; bin++) {
            const double near = (double)bin * h->width, far = fmin(near + h->width, extreme);
            const double from = mirrored ? -far : near, to = mirrored ? -near : far;
            if (h->counts[negative][bin])
                spread((double)h->counts[negative][bin],
                       (from - low) / (high - low) * (double)count,
                       (to - low) / (high - low) * (double)count, count, bins);
        }
    }
}
