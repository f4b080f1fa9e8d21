#include "quant/linear/choice.h"

#include "core/passes/rewrite.h"

/* With run-time scales an outlier harms only its own rows, so less smoothing is needed, which
 * spares the weights. These blend the pre-scale from that of the fixed parameters (0) towards the
 * one that makes all the weights' rows equally large (1). */
static const double reliefs[] = {0, 0.2, 0.4, 0.6, 0.8};

/* Zero points without data. GELU and SiLU dip a little below zero, and ReLU not at all. */
enum { DIPPING_ZERO_POINT = 26, RELU_ZERO_POINT = 1 };

/* A floor on a channel's peak, relative to the largest, which bounds its SmoothQuant factor. */
#define LEAST_RELATIVE_PEAK 1e-5F

typedef struct chooser {
    arena *arena;
    const statistics *statistics;
    const layer_settings *settings;
    noise_model noise;
    const float *pre_scale; /* NULL unless a tied table has fixed it */
} chooser;

/* ---- A named calibrator, or smoothing of a set strength ---- */

/* SmoothQuant's factors: max |w|^(1 - strength) / max |x|^strength. */
static const float *smooth_quant(const chooser *c, const layer_weight *weights, size_t count,
                                 interval range)
{
    const size_t channels = c->statistics->channels;
    float *factors = ARENA_NEW(c->arena, float, channels);
    for (const layer_weight *w = weights; w < weights + count; w++)
        for (size_t k = 0; k < channels; k++) {
            const float *row = w->matrix.data + k * w->matrix.columns;
            factors[k] = larger(factors[k], greatest_magnitude(row, w->matrix.columns));
        }
    const float least_weight =
        larger(greatest_magnitude(factors, channels) * LEAST_RELATIVE_PEAK, MIN_STEP);
    const float least_peak = larger(interval_magnitude(range) * LEAST_RELATIVE_PEAK, MIN_STEP);
    const double strength = c->settings->strength;
    for (size_t k = 0; k < channels; k++) {
        const float peak = interval_magnitude(statistics_clipped_channel(c->statistics, k, range));
        factors[k] = (float)(pow(larger(factors[k], least_weight), 1 - strength) /
                             pow(larger(peak, least_peak), strength));
    }
    return factors;
}

/* The calibrator sees the unsmoothed input, so smoothing applies to the clipped ranges. */
static activation_params calibrated_params(const chooser *c, const layer_weight *weights,
                                           size_t count)
{
    const statistics *s = c->statistics;
    const bool symmetric = c->settings->symmetric_activations;
    const interval range = calibrated_range(&s->whole, c->settings);
    if (c->settings->smoothing != SMOOTHING_FIXED && !c->pre_scale)
        return params_spanning(range, symmetric, unit_factors(c->arena, s->channels), s->channels);
    const float *factors = c->pre_scale ? c->pre_scale : smooth_quant(c, weights, count, range);
    interval smoothed = {0, 0};
    for (size_t k = 0; k < s->channels; k++) {
        const interval own = statistics_clipped_channel(s, k, range);
        smoothed = interval_join(smoothed, (interval){own.low * factors[k], own.high * factors[k]});
    }
    return params_spanning(smoothed, symmetric, factors, s->channels);
}

/* ---- Run-time scales ---- */

/* Chooses the zero point that gives the reservoir's rows the smallest scales. */
static params_choice per_row_choice(const chooser *c, const float *pre_scale)
{
    const statistics *s = c->statistics;
    activation_params params = {s->channels, true, c->settings->symmetric_activations,
                                .zero_point = SYMMETRIC_ZERO_POINT, .pre_scale = pre_scale};
    interval extremes[RESERVOIR_ROWS];
    const size_t rows = statistics_reservoir_rows(s);
    for (size_t row = 0; !params.symmetric && row < rows; row++) {
        const activation_params scaling = {s->channels, .pre_scale = pre_scale};
        params_scale_row(&scaling, s->reservoir + row * s->channels, c->noise.row);
        extremes[row] = interval_of(c->noise.row, s->channels);
    }
    double least = INFINITY;
    for (int32_t zero_point = 1; !params.symmetric && zero_point <= INT8_MAX; zero_point++) {
        double power = 0;
        for (size_t row = 0; row < rows; row++) {
            const double scale = run_time_scale(extremes[row], zero_point);
            power += c->noise.row_shares[row] * scale * scale;
        }
        if (zero_point == 1 || power < least) {
            least = power;
            params.zero_point = zero_point;
        }
    }
    return (params_choice){params, measured_noise(&c->noise, s, &params)};
}

static void relieve(const chooser *c, const float *fixed, double relief, float *factors)
{
    const size_t channels = c->statistics->channels;
    double mean_log_gain = 0;
    for (size_t k = 0; k < channels; k++)
        mean_log_gain += log((double)c->noise.gains[k]) / (double)channels;
    const double typical_gain = exp(mean_log_gain);
    for (size_t k = 0; k < channels; k++)
        factors[k] =
            (float)(fixed[k] * pow(c->noise.gains[k] / typical_gain / fabsf(fixed[k]), relief));
}

static params_choice best_per_row_choice(const chooser *c, const activation_params *fixed)
{
    if (c->settings->smoothing != SMOOTHING_AUTO)
        return per_row_choice(c, fixed->pre_scale);
    float *factors = ARENA_NEW(c->arena, float, fixed->channels);
    params_choice best = {0};
    size_t best_index = 0;
    for (size_t i = 0; i < COUNT_OF(reliefs); i++) {
        relieve(c, fixed->pre_scale, reliefs[i], factors);
        const params_choice tried = per_row_choice(c, factors);
        if (i == 0 || tried.error < best.error) {
            best = tried;
            best_index = i;
        }
    }
    relieve(c, fixed->pre_scale, reliefs[best_index], factors);
    return best;
}

params_choices choose_params(arena *a, const statistics *s, const layer_weight *weights,
                             size_t count, const layer_settings *settings, const float *pre_scale)
{
    arena *scratch = arena_create(a);
    const chooser c = {a, s, settings,
                       noise_model_create(scratch, s, weights, count, settings->per_tensor_weights),
                       pre_scale};
    params_choices choices = {0};
    double clipping = 0;
    if (settings->smoothing == SMOOTHING_AUTO) {
        choices.fixed.params =
            smoothed_params(a, s, &c.noise, settings->symmetric_activations, &clipping);
    } else {
        choices.fixed.params = calibrated_params(&c, weights, count);
        clipping = seen_clipping(&c.noise, s, &choices.fixed.params);
    }
    choices.fixed.error = measured_noise(&c.noise, s, &choices.fixed.params) + clipping;
    if (settings->approach != APPROACH_STATIC)
        choices.per_row = best_per_row_choice(&c, &choices.fixed.params);
    choices.fixed.error /= c.noise.signal;
    choices.per_row.error /= c.noise.signal;
    arena_destroy(scratch);
    return choices;
}

/* ---- No data ---- */

static int32_t one_sided_zero_point(const value *input)
{
    const node *n = past_views(input)->producer;
    if (n && (n->op == OP_RELU || n->op == OP_GELU))
        return n->op == OP_RELU ? RELU_ZERO_POINT : DIPPING_ZERO_POINT;
    if (!n || n->op != OP_LINEAR || n->inputs[LINEAR_RESIDUAL])
        return SYMMETRIC_ZERO_POINT;
    const char *activation = node_text(n, "activation", "none");
    if (strcmp(activation, "none") == 0 || strcmp(activation, "tanh") == 0)
        return SYMMETRIC_ZERO_POINT;
    return strcmp(activation, "relu") == 0 ? RELU_ZERO_POINT : DIPPING_ZERO_POINT;
}

activation_params params_without_data(arena *a, const value *input, size_t channels, bool symmetric)
{
    const int32_t zero_point = symmetric ? SYMMETRIC_ZERO_POINT : one_sided_zero_point(input);
    return (activation_params){channels, true, zero_point == SYMMETRIC_ZERO_POINT,
                               .zero_point = zero_point, .pre_scale = unit_factors(a, channels)};
}
