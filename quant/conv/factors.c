#include "quant/conv/factors.h"

#include "quant/conv/units.h"

/* Factors must leave at most this share of the rounding noise. */
#define WORTHWHILE 0.8

/* No channel's step has less effect on the readers than this share of the median channel's. That
 * costs next to nothing, and gives one that was silent in calibration room to fire. */
#define QUIET_CHANNEL_SHARE 0.1

/* Of the greatest step over the least. */
#define GREATEST_RATIO 0x1p24

/* ---- One image ---- */

static double step_to_fit(interval bounds, int32_t zero_point)
{
    const double below = bounds.low < 0 ? -bounds.low / (double)zero_point : 0;
    const double above = bounds.high > 0 ? bounds.high / (double)(ACTIVATION_MAX - zero_point) : 0;
    return below > above ? below : above;
}

static double noise_of(const image *im, int32_t zero_point)
{
    double noise = 0;
    for (size_t c = 0; c < im->statistics->channels; c++)
        noise += pow(step_to_fit(im->bounds[c], zero_point) * im->gains[c], 2);
    return noise;
}

/* The one that is best if each channel has its own step. Above the lowest, neighbours hardly
 * differ.
 */
static int32_t best_zero_point(const image *im)
{
    enum { CLOSELY_TRIED = 8, STRIDE = 4 };
    int32_t best = SYMMETRIC_ZERO_POINT;
    double least = noise_of(im, best);
    for (int32_t tried = 0; tried <= ACTIVATION_MAX; tried += tried < CLOSELY_TRIED ? 1 : STRIDE) {
        const double noise = noise_of(im, tried);
        best = noise < least ? tried : best;
        least = fmin(noise, least);
    }
    return best;
}

/* ---- Factors ---- */

/* By channel, over all the images. Each image has a scale of its own, so its steps count as
 * multiples of its median one. */
typedef struct needs {
    size_t channels;
    double *steps; /* the least that fit */
    double *gains; /* the effect of a step of 1 on the readers */
} needs;

static void add_needs(arena *a, const image *im, bool symmetric, const needs *all)
{
    const int32_t zero_point = symmetric ? SYMMETRIC_ZERO_POINT : best_zero_point(im);
    double *steps = ARENA_NEW(a, double, all->channels);
    double *effects = ARENA_NEW(a, double, all->channels);
    for (size_t c = 0; c < all->channels; c++) {
        steps[c] = step_to_fit(im->bounds[c], zero_point);
        effects[c] = steps[c] * im->gains[c];
    }
    const double typical = median_of_positive(a, steps, all->channels);
    const double typical_effect = median_of_positive(a, effects, all->channels);
    for (size_t c = 0; typical > 0 && c < all->channels; c++) {
        all->steps[c] = fmax(all->steps[c], steps[c] / typical);
        all->gains[c] = hypot(all->gains[c], im->gains[c] * typical / typical_effect);
    }
}

/* SmoothQuant's α: 1 gives each channel the step that just fits it, and 0 gives all steps the same
 * effect. Compensated rounding takes the strain that 1 puts on the weights. */
static double strength_of(const layer_settings *settings)
{
    return settings->smoothing == SMOOTHING_FIXED ? settings->strength : 1;
}

/* Each fits its channel, and none is coarser than `widest`. NULL if the images are all zero. */
static const double *choose_steps(arena *a, const needs *all, double strength, double widest)
{
    double *steps = ARENA_NEW(a, double, all->channels), stretch = 0;
    for (size_t c = 0; c < all->channels; c++)
        steps[c] = all->steps[c] * all->gains[c];
    const double least = QUIET_CHANNEL_SHARE * median_of_positive(a, steps, all->channels);
    if (!isnormal(least))
        return NULL;
    for (size_t c = 0; c < all->channels; c++) {
        steps[c] = pow(fmax(steps[c], least), strength) / all->gains[c];
        stretch = fmax(stretch, all->steps[c] / steps[c]);
    }
    for (size_t c = 0; c < all->channels; c++)
        steps[c] = fmin(steps[c] * stretch, widest);
    return steps;
}

static bool is_worthwhile(const needs *all, const double *steps, double widest)
{
    double plain = 0, smoothed = 0;
    for (size_t c = 0; c < all->channels; c++) {
        plain += pow(all->gains[c] * widest, 2);
        smoothed += pow(all->gains[c] * steps[c], 2);
    }
    return smoothed <= WORTHWHILE * plain;
}

const float *choose_factors(arena *a, const image *const *images, size_t count,
                            const layer_settings *settings)
{
    if (settings->smoothing == SMOOTHING_OFF || count == 0)
        return NULL;
    arena *scratch = arena_create(a);
    const size_t channels = images[0]->statistics->channels;
    const needs all = {channels, ARENA_NEW(scratch, double, channels),
                       ARENA_NEW(scratch, double, channels)};
    for (size_t i = 0; i < count; i++)
        add_needs(scratch, images[i], settings->symmetric_activations, &all);
    double widest = 0;
    for (size_t c = 0; c < channels; c++)
        widest = fmax(widest, all.steps[c]);
    const double *steps = choose_steps(scratch, &all, strength_of(settings), widest);
    float *factors = NULL;
    if (steps && (settings->smoothing == SMOOTHING_FIXED || is_worthwhile(&all, steps, widest)))
        factors = ARENA_NEW(a, float, channels);
    for (size_t c = 0; factors && c < channels; c++)
        factors[c] = factor_at_most(fmin(widest / steps[c], GREATEST_RATIO));
    arena_destroy(scratch);
    return factors;
}

/* ---- Grids ---- */

activation_grid image_grid(arena *a, const image *im, const float *factors,
                           const layer_settings *settings)
{
    const statistics *s = im->statistics;
    const bool named = settings->calibrator != CALIBRATOR_AUTO;
    const interval whole = calibrated_range(&s->whole, settings);
    const bool symmetric = settings->symmetric_activations;
    if (named && !factors)
        return grid_spanning(whole, symmetric, unit_factors(a, s->channels), s->channels);
    factors = factors ? factors : unit_factors(a, s->channels);
    interval range = {0, 0};
    for (size_t c = 0; c < s->channels; c++) {
        /* A named calibrator clips the image as it comes, and the factors apply to what is left. */
        const interval own = named ? statistics_clipped_channel(s, c, whole) : im->bounds[c];
        range = interval_join(range, (interval){own.low * factors[c], own.high * factors[c]});
    }
    return grid_spanning(range, symmetric, factors, s->channels);
}
