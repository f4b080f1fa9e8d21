/* A channel that stayed small in calibration may grow later, as its neighbours did. So half of its
 * margin comes from its own peaks, and half from those of the average channel. Channels are
 * compared by their effect on the output, which does not change when a channel is rescaled. */
#include "quant/calibrate/range.h"

#include "core/base/order.h"

#include <math.h>
#include <stdlib.h>

/* Bounds also exceed the peaks by a fraction of their size: a fixed part, for data unlike the
 * samples, and a part that shrinks as more samples reveal the peaks' spread. */
#define FIXED_HEADROOM 0.05
#define FEW_SAMPLES_HEADROOM 2.0

/* No channel's bound is below this share of the median channel's. */
#define QUIET_CHANNEL_SHARE 0.75

/* The margin beyond `peak` that the channel's own peaks suggest. */
static double own_margin(const statistics *s, side which, size_t channel, double peak,
                         double margin)
{
    double samples = (double)s->samples;
    double spread = fmax(peak - s->peaks[which].sum[channel] / samples, 0);
    return margin * spread + (FIXED_HEADROOM + FEW_SAMPLES_HEADROOM / samples) * fabs(peak);
}

static void raise_quiet_channels(arena *a, float *bounds, const float *gains, size_t channels)
{
    double *effects = ARENA_NEW(a, double, channels);
    for (size_t k = 0; k < channels; k++)
        effects[k] = (double)bounds[k] * gains[k];
    qsort(effects, channels, sizeof *effects, doubles_ascending);
    double least = QUIET_CHANNEL_SHARE * effects[(channels - 1) / 2];
    for (size_t k = 0; k < channels; k++)
        bounds[k] = (float)fmax(bounds[k], least / gains[k]);
}

static float *bounds_from(arena *a, const statistics *s, side which, const float *peak,
                          const float *gains, double margin)
{
    double pooled = 0;
    for (size_t k = 0; k < s->channels; k++)
        pooled += own_margin(s, which, k, peak[k], margin) * gains[k] / (double)s->channels;
    float *bounds = ARENA_NEW(a, float, s->channels);
    for (size_t k = 0; k < s->channels; k++) {
        double own = own_margin(s, which, k, peak[k], margin);
        bounds[k] = (float)fmax(peak[k] + (own + pooled / gains[k]) / 2, 0);
    }
    raise_quiet_channels(a, bounds, gains, s->channels);
    return bounds;
}

static reach *reaches_of_side(arena *a, const statistics *s, side which, const float *gains,
                              double margin)
{
    const peaks *p = &s->peaks[which];
    const float *runner_up = s->samples > 1 ? p->second : p->first;
    const float *bounds = bounds_from(a, s, which, p->first, gains, margin);
    const float *held_out = bounds_from(a, s, which, runner_up, gains, margin);
    reach *reaches = ARENA_NEW(a, reach, s->channels);
    for (size_t k = 0; k < s->channels; k++)
        reaches[k] = (reach){p->first[k], bounds[k], held_out[k]};
    return reaches;
}

channel_range *select_ranges(arena *a, const statistics *s, const float *gains, double margin)
{
    const reach *high = reaches_of_side(a, s, SIDE_HIGH, gains, margin);
    const reach *low = reaches_of_side(a, s, SIDE_LOW, gains, margin);
    channel_range *ranges = ARENA_NEW(a, channel_range, s->channels);
    for (size_t k = 0; k < s->channels; k++) {
        if (high[k].bound >= low[k].bound)
            ranges[k] = (channel_range){high[k], low[k], SIDE_HIGH};
        else
            ranges[k] = (channel_range){low[k], high[k], SIDE_LOW};
    }
    return ranges;
}
