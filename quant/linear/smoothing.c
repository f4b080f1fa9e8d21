/* All channels share one zero point, and each has a step of its own. Three rules give the steps:
 *
 * - A channel is mirrored if its range reaches further below zero than above. Outliers then all
 *   point upwards, and a low zero point gives them nearly all the 255 steps instead of half.
 * - A step is at least what fits the channel's range on both sides of the zero point.
 * - A step is at least the one that minimises the channel's part of the rounding noise,
 *   (step^2 gain^2 + power variance / step^2) / 12, where `power` is that of the weights' scales.
 *   Outliers set that power, so ordinary channels are coarsened only as far as outliers require.
 *
 * That leaves the zero point and the ranges' margin, which a search takes from short lists. */
#include "quant/linear/choice.h"

#include "quant/calibrate/range.h"
#include "quant/numeric.h"

#include <math.h>

/* Mirroring makes zero points above the middle useless. */
static const int32_t zero_points[] = {1, 3, 5, 8, 12, 18, 26, 36, 48, 64, 80, 96, 112, 127};
static const double margins[] = {0.25, 0.5, 1, 2};

typedef struct search {
    const statistics *statistics;
    const noise_model *noise;
    double *balance;               /* by channel: its best step if the weights' scale power is 1 */
    float *steps, *held_out_steps; /* of the candidate that was tried last */
} search;

typedef struct candidate {
    const channel_range *ranges;
    int32_t zero_point;
    double error, clipping;
} candidate;

static float step_to_fit(float far, float near, int32_t zero_point)
{
    float step = larger(far / (float)(ACTIVATION_MAX - zero_point), near / (float)zero_point);
    return larger(step, MIN_STEP);
}

static void set_steps(const search *s, const channel_range *ranges, int32_t zero_point)
{
    const size_t channels = s->noise->channels;
    for (size_t k = 0; k < channels; k++)
        s->steps[k] = step_to_fit(ranges[k].far.bound, ranges[k].near.bound, zero_point);
    double level = sqrt(sqrt(weight_scale_power(s->noise, s->steps)));
    for (size_t k = 0; k < channels; k++) {
        float balanced = (float)(level * s->balance[k]);
        float held_out = step_to_fit(ranges[k].far.held_out, ranges[k].near.held_out, zero_point);
        s->steps[k] = larger(s->steps[k], balanced);
        s->held_out_steps[k] = larger(held_out, balanced);
    }
}

/* Cross-validation, leaving out one sample at a time: only the sample with a channel's greatest
 * peak can then be clipped there. The result is for an average row, like the rounding noise. */
static double clipping_error(const search *s, const channel_range *ranges, int32_t zero_point)
{
    double error = 0;
    for (size_t k = 0; k < s->noise->channels; k++) {
        float step = s->held_out_steps[k];
        double above = larger(ranges[k].far.seen - step * (float)(ACTIVATION_MAX - zero_point), 0);
        double below = larger(ranges[k].near.seen - step * (float)zero_point, 0);
        error += (above * above + below * below) * s->noise->gains[k] * s->noise->gains[k];
    }
    return error / (double)s->statistics->rows;
}

static void try_candidate(const search *s, const channel_range *ranges, int32_t zero_point,
                          candidate *best)
{
    set_steps(s, ranges, zero_point);
    double clipping = clipping_error(s, ranges, zero_point);
    double error = rounding_noise(s->noise, s->steps) + clipping;
    if (!best->ranges || error < best->error)
        *best = (candidate){ranges, zero_point, error, clipping};
}

/* The scale is the steps' geometric mean, so that pre-scales stay near 1. */
static activation_params params_of(arena *a, const search *s, const candidate *chosen)
{
    const size_t channels = s->noise->channels;
    set_steps(s, chosen->ranges, chosen->zero_point);
    double log_sum = 0;
    for (size_t k = 0; k < channels; k++)
        log_sum += log((double)s->steps[k]);
    float scale = (float)exp(log_sum / (double)channels);
    float *pre_scale = ARENA_NEW(a, float, channels);
    for (size_t k = 0; k < channels; k++) {
        const float factor = clamp(scale / s->steps[k], 1 / GREATEST_FACTOR, GREATEST_FACTOR);
        pre_scale[k] = chosen->ranges[k].far_side == SIDE_HIGH ? factor : -factor;
    }
    return (activation_params){
        channels,           false,    chosen->zero_point == SYMMETRIC_ZERO_POINT, scale,
        chosen->zero_point, pre_scale};
}

activation_params smoothed_params(arena *a, const statistics *s, const noise_model *noise,
                                  bool symmetric, double *clipping)
{
    arena *scratch = arena_create(a);
    search state = {s, noise, ARENA_NEW(scratch, double, s->channels),
                    ARENA_NEW(scratch, float, s->channels), ARENA_NEW(scratch, float, s->channels)};
    for (size_t k = 0; k < s->channels; k++)
        state.balance[k] = sqrt(sqrt(noise->variances[k]) / noise->gains[k]);
    candidate best = {0};
    for (size_t i = 0; i < COUNT_OF(margins); i++) {
        const channel_range *ranges = select_ranges(scratch, s, noise->gains, margins[i]);
        for (size_t j = 0; j < (symmetric ? 1 : COUNT_OF(zero_points)); j++)
            try_candidate(&state, ranges, symmetric ? SYMMETRIC_ZERO_POINT : zero_points[j], &best);
    }
    *clipping = best.clipping;
    activation_params params = params_of(a, &state, &best);
    arena_destroy(scratch);
    return params;
}
