#include "quant/conv/convolutions.h"

#include "quant/conv/factor_record.h"

/* Factors must leave at most this share of the rounding noise. */
#define WORTHWHILE 0.8

/* No channel's step has less effect on the consumers than this fraction of the median channel's.
 * That costs next to nothing, and leaves headroom in a channel that was zero in calibration. */
#define QUIET_CHANNEL_SHARE 0.1

/* The limit on the greatest step divided by the least. */
#define GREATEST_RATIO 0x1p24

/* ---- One feature map ---- */

static double step_to_fit(interval bounds, int32_t zero_point)
{
    const double below = bounds.low < 0 ? -bounds.low / (double)zero_point : 0;
    const double above = bounds.high > 0 ? bounds.high / (double)(ACTIVATION_MAX - zero_point) : 0;
    return below > above ? below : above;
}

static double noise_of(const feature_map *fm, int32_t zero_point)
{
    double noise = 0;
    for (size_t c = 0; c < fm->statistics->channels; c++)
        noise += pow(step_to_fit(fm->bounds[c], zero_point) * fm->gains[c], 2);
    return noise;
}

/* The best zero point when each channel has its own step. Only the lowest zero points differ enough
 * from their neighbours to be tried one by one. */
static int32_t best_zero_point(const feature_map *fm)
{
    enum { CLOSELY_TRIED = 8, STRIDE = 4 };
    int32_t best = SYMMETRIC_ZERO_POINT;
    double least = noise_of(fm, best);
    for (int32_t tried = 0; tried <= ACTIVATION_MAX; tried += tried < CLOSELY_TRIED ? 1 : STRIDE) {
        const double noise = noise_of(fm, tried);
        best = noise < least ? tried : best;
        least = fmin(noise, least);
    }
    return best;
}

/* ---- Choosing the factors ---- */

/* For each channel, the smallest step that fits its bounds. */
static const double *fitting_steps(arena *a, const feature_map *fm, bool symmetric)
{
    const int32_t zero_point = symmetric ? SYMMETRIC_ZERO_POINT : best_zero_point(fm);
    double *steps = ARENA_NEW(a, double, fm->statistics->channels);
    for (size_t c = 0; c < fm->statistics->channels; c++)
        steps[c] = step_to_fit(fm->bounds[c], zero_point);
    return steps;
}

/* The feature maps that must share one set of factors. */
typedef struct map_group {
    const feature_map *const *maps;
    const double **steps; /* by feature map: its fitting_steps */
    size_t count, channels;
} map_group;

/* The rounding noise under `factors`, which may be NULL. Each feature map's noise is relative to
 * the noise that it would have if every channel had its own step. */
static double noise_under(const map_group *s, const float *factors)
{
    double sum = 0;
    for (size_t i = 0; i < s->count; i++) {
        double scale = 0, noise = 0, least = 0;
        for (size_t c = 0; c < s->channels; c++) {
            const double factor = factors ? factors[c] : 1, gain = s->maps[i]->gains[c];
            scale = fmax(scale, s->steps[i][c] * factor);
            noise += pow(gain / factor, 2);
            least += pow(gain * s->steps[i][c], 2);
        }
        sum += least > 0 ? scale * scale * noise / least : 0;
    }
    return sum;
}

/* What each channel needs across all the feature maps. Each map has its own scale, so its steps are
 * taken relative to its typical step. */
typedef struct needs {
    size_t channels;
    double *steps; /* the smallest steps that fit */
    double *gains; /* the effect of a step of 1 on the readers */
} needs;

/* The median ignores a few large channels, and the root mean square ignores many dead ones. */
typedef enum average { AVERAGE_MEDIAN, AVERAGE_RMS, AVERAGES } average;

static double average_of(arena *a, average kind, const double *numbers, size_t count)
{
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += numbers[i] * numbers[i];
    return kind == AVERAGE_RMS ? sqrt(squares / (double)count)
                               : median_of_positive(a, numbers, count);
}

static needs joint_needs(arena *a, const map_group *s, average kind)
{
    const needs all = {s->channels, ARENA_NEW(a, double, s->channels),
                       ARENA_NEW(a, double, s->channels)};
    double *effects = ARENA_NEW(a, double, s->channels);
    for (size_t i = 0; i < s->count; i++) {
        const float *gains = s->maps[i]->gains;
        for (size_t c = 0; c < s->channels; c++)
            effects[c] = s->steps[i][c] * gains[c];
        const double typical = average_of(a, kind, s->steps[i], s->channels);
        const double typical_effect = average_of(a, kind, effects, s->channels);
        for (size_t c = 0; typical > 0 && c < s->channels; c++) {
            all.steps[c] = fmax(all.steps[c], s->steps[i][c] / typical);
            all.gains[c] = hypot(all.gains[c], gains[c] * typical / typical_effect);
        }
    }
    return all;
}

/* SmoothQuant's α: 1 gives each channel the step that just fits it, and 0 gives all steps the same
 * effect. 1 makes the weights harder to quantize, which compensated rounding makes up for. */
static double strength_of(const layer_settings *settings)
{
    return settings->smoothing == SMOOTHING_FIXED ? settings->strength : 1;
}

/* Steps that fit their channels and do not exceed `widest`. NULL if all the maps are zero. */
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

/* NULL if all the feature maps are zero. */
static const float *factors_for(arena *a, const needs *all, double strength)
{
    double widest = 0;
    for (size_t c = 0; c < all->channels; c++)
        widest = fmax(widest, all->steps[c]);
    const double *steps = choose_steps(a, all, strength, widest);
    float *factors = steps ? ARENA_NEW(a, float, all->channels) : NULL;
    for (size_t c = 0; factors && c < all->channels; c++)
        factors[c] = factor_at_most(fmin(widest / steps[c], GREATEST_RATIO));
    return factors;
}

const float *choose_factors(arena *a, const feature_map *const *maps, size_t count,
                            const layer_settings *settings)
{
    if (settings->smoothing == SMOOTHING_OFF || count == 0)
        return NULL;
    arena *scratch = arena_create(a);
    const map_group s = {maps, ARENA_NEW(scratch, const double *, count), count,
                         maps[0]->statistics->channels};
    for (size_t i = 0; i < count; i++)
        s.steps[i] = fitting_steps(scratch, maps[i], settings->symmetric_activations);
    const float *best = NULL;
    double least =
        settings->smoothing == SMOOTHING_FIXED ? INFINITY : WORTHWHILE * noise_under(&s, NULL);
    for (average kind = 0; kind < (count > 1 ? AVERAGES : 1); kind++) {
        const needs all = joint_needs(scratch, &s, kind);
        const float *factors = factors_for(scratch, &all, strength_of(settings));
        const double noise = factors ? noise_under(&s, factors) : INFINITY;
        best = noise < least ? factors : best;
        least = fmin(noise, least);
    }
    best = best ? arena_copy(a, best, s.channels * sizeof *best) : NULL;
    arena_destroy(scratch);
    return best;
}

/* ---- Quantization parameters ---- */

activation_params feature_map_params(arena *a, const feature_map *fm, const float *factors,
                                     const layer_settings *settings)
{
    const statistics *s = fm->statistics;
    const bool named = settings->calibrator != CALIBRATOR_AUTO;
    const interval whole = calibrated_range(&s->whole, settings);
    const bool symmetric = settings->symmetric_activations;
    if (named && !factors)
        return params_spanning(whole, symmetric, unit_factors(a, s->channels), s->channels);
    factors = factors ? factors : unit_factors(a, s->channels);
    interval range = {0, 0};
    for (size_t c = 0; c < s->channels; c++) {
        /* A named calibrator clips the unscaled map, and the factors apply to the clipped range. */
        const interval own = named ? statistics_clipped_channel(s, c, whole) : fm->bounds[c];
        range = interval_join(range, (interval){own.low * factors[c], own.high * factors[c]});
    }
    return params_spanning(range, symmetric, factors, s->channels);
}
