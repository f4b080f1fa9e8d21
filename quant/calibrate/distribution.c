/* The histogram calibrators find a threshold on the magnitudes. Their definitions, including bin
 * counts, are those of ONNX Runtime (percentile) and Paddle (hist, KL). */
#include "quant/calibrate/distribution.h"

enum { PERCENTILE_BINS = 2048, COARSE_BINS = 1024, KL_LEVELS = 127, MSE_CANDIDATES = 100 };

#define HIST_SHARE 0.99999

static const interval nothing = {INFINITY, -INFINITY};

bool calibrator_needs_histogram(calibrator method)
{
    return method == CALIBRATOR_PERCENTILE || method == CALIBRATOR_HIST ||
           method == CALIBRATOR_KL || method == CALIBRATOR_MSE;
}

distribution distribution_create(arena *a, bool with_histogram)
{
    return (distribution){nothing, nothing,
                          .histogram = with_histogram ? ARENA_NEW(a, histogram, 1) : NULL};
}

void distribution_add(distribution *d, const float *numbers, size_t count)
{
    d->open = interval_join(d->open, interval_of(numbers, count));
    if (d->histogram)
        histogram_add(d->histogram, numbers, count);
}

void distribution_end_sample(distribution *d)
{
    if (d->open.low > d->open.high)
        return;
    d->seen = interval_join(d->seen, d->open);
    d->low_sum += d->open.low;
    d->high_sum += d->open.high;
    d->samples++;
    d->open = nothing;
}

bool distribution_is_finite(const distribution *d)
{
    return isfinite(d->seen.low) && isfinite(d->seen.high);
}

/* ---- Thresholds, as fractions of the greatest magnitude ---- */

/* The position, in bins, below which the fraction `share` of the magnitudes lies. */
static double quantile(const histogram *h, double greatest, size_t count, double share)
{
    double bins[PERCENTILE_BINS];
    histogram_regroup(h, true, 0, greatest, count, bins);
    double wanted = share * (double)h->total;
    for (size_t bin = 0; bin < count; bin++) {
        if (bins[bin] > 0 && wanted <= bins[bin])
            return (double)bin + wanted / bins[bin];
        wanted -= bins[bin];
    }
    return (double)count;
}

/* KL(P || Q). P is the first `cut` bins, with the rest added to the last. Q is the same bins merged
 * into levels, each spread again over its non-empty bins. The last level takes any leftover
 * bins. */
static double divergence(const double *bins, size_t cut, double total)
{
    double kept = 0;
    for (size_t bin = 0; bin < cut; bin++)
        kept += bins[bin];
    const size_t merged = cut / KL_LEVELS;
    double sum = 0;
    for (size_t level = 0; level < KL_LEVELS; level++) {
        const size_t first = level * merged, end = level + 1 < KL_LEVELS ? first + merged : cut;
        double mass = 0, filled = 0;
        for (size_t bin = first; bin < end; bin++) {
            mass += bins[bin];
            filled += bins[bin] > 0;
        }
        for (size_t bin = first; bin < end; bin++) {
            const double p = (bins[bin] + (bin + 1 == cut ? total - kept : 0)) / total;
            if (bins[bin] > 0)
                sum += p * log(p / (mass / filled / kept));
        }
    }
    return sum;
}

/* Tries only cuts whose last bin is not empty. If there is none, nothing is clipped. */
static double kl_share(const histogram *h, double greatest)
{
    double bins[COARSE_BINS];
    histogram_regroup(h, true, 0, greatest, COARSE_BINS, bins);
    double least = INFINITY, share = 1;
    for (size_t cut = (COARSE_BINS - 1) / 2; cut < COARSE_BINS; cut++) {
        const double lost = bins[cut - 1] > 0 ? divergence(bins, cut, (double)h->total) : INFINITY;
        if (lost < least) {
            least = lost;
            share = ((double)cut + 0.5) / COARSE_BINS;
        }
    }
    return share;
}

static interval clip_to(interval seen, double threshold, bool symmetric)
{
    const float limit = (float)threshold;
    if (symmetric)
        return (interval){-limit, limit};
    return (interval){larger(smaller(seen.low, 0), -limit), smaller(larger(seen.high, 0), limit)};
}

/* A number inside `range` costs the rounding variance; one outside, its squared distance. */
static double squared_error(const histogram *h, interval range, bool symmetric)
{
    const double step = ((double)range.high - range.low) / (ACTIVATION_MAX - symmetric);
    double sum = 0;
    for (size_t negative = 0; negative < 2; negative++) {
        const double limit = negative ? -range.low : range.high;
        const double extreme = negative ? -h->least : h->greatest;
        for (size_t bin = 0; bin < HISTOGRAM_BINS; bin++) {
            const double middle = ((double)bin + 0.5) * h->width;
            const double beyond = (middle < extreme ? middle : extreme) - limit;
            sum += (double)h->counts[negative][bin] *
                   (beyond > 0 ? beyond * beyond : ROUNDING_VARIANCE * step * step);
        }
    }
    return sum;
}

static double mse_share(const distribution *d, double greatest, bool symmetric)
{
    double least = INFINITY, best = 1;
    for (int i = MSE_CANDIDATES; i > 0; i--) {
        const double share = (double)i / MSE_CANDIDATES;
        const interval range = clip_to(d->seen, share * greatest, symmetric);
        const double error = squared_error(d->histogram, range, symmetric);
        if (error < least) {
            least = error;
            best = share;
        }
    }
    return best;
}

static double threshold_share(const distribution *d, double greatest, const layer_settings *s)
{
    const histogram *h = d->histogram;
    switch (s->calibrator) {
    case CALIBRATOR_PERCENTILE:
        return quantile(h, greatest, PERCENTILE_BINS, s->percentile / 100) / PERCENTILE_BINS;
    case CALIBRATOR_HIST:
        return (ceil(quantile(h, greatest, COARSE_BINS, HIST_SHARE)) - 0.5) / COARSE_BINS;
    case CALIBRATOR_KL:
        return kl_share(h, greatest);
    case CALIBRATOR_MSE:
        return mse_share(d, greatest, s->symmetric_activations);
    default:
        return 1;
    }
}

interval calibrated_range(const distribution *d, const layer_settings *settings)
{
    interval range = d->seen;
    if (settings->calibrator == CALIBRATOR_MEAN_MINMAX)
        range = (interval){(float)(d->low_sum / (double)d->samples),
                           (float)(d->high_sum / (double)d->samples)};
    const double greatest = interval_magnitude(range);
    const double share = greatest > 0 ? threshold_share(d, greatest, settings) : 0;
    return clip_to(range, share * greatest,
                   settings->symmetric_activations || settings->calibrator == CALIBRATOR_ABSMAX);
}
