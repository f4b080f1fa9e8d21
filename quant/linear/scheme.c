#include "quant/linear/scheme.h"

#include "core/base/map.h"
#include "quant/linear/budget.h"
#include "quant/linear/noise.h"
#include "quant/linear/tied.h"
#include "quant/numeric.h"
#include "quant/weights.h"

#include <limits.h>

layer_settings resolve_settings(layer_settings settings, bool has_data, bool tied)
{
    if (settings.approach == APPROACH_WEIGHTS)
        return (layer_settings){APPROACH_WEIGHTS, .smoothing = SMOOTHING_OFF,
                                .per_tensor_weights = settings.per_tensor_weights,
                                .asymmetric_weights = settings.asymmetric_weights,
                                .round_to_nearest = settings.round_to_nearest || !has_data};
    if (settings.approach == APPROACH_AUTO && !has_data && settings.calibrator == CALIBRATOR_AUTO)
        settings.approach = APPROACH_DYNAMIC;
    if (settings.approach == APPROACH_DYNAMIC)
        settings.calibrator = CALIBRATOR_AUTO;
    if (settings.smoothing == SMOOTHING_AUTO &&
        (!has_data || tied || settings.calibrator != CALIBRATOR_AUTO))
        settings.smoothing = SMOOTHING_OFF;
    settings.bias_correction = settings.bias_correction && has_data;
    settings.round_to_nearest = settings.round_to_nearest || !has_data;
    return settings;
}

weight_form weight_form_of(const layer_settings *settings)
{
    return (weight_form){CHAR_BIT, settings->per_tensor_weights, settings->asymmetric_weights};
}

/* A tied head can reuse the table, whose per-row scales are the head's per-channel scales. */
static bool can_share_table(const layer_settings *settings, const planned_layer *layer)
{
    return layer->tied && settings->smoothing != SMOOTHING_FIXED && !settings->per_tensor_weights &&
           !settings->asymmetric_weights;
}

layer_settings resolve_in_group(layer_settings asked, const linear_group *group,
                                const planned_layer *layer)
{
    layer_settings settings = resolve_settings(asked, group->statistics, layer->tied);
    if (asked.smoothing == SMOOTHING_AUTO && settings.approach != APPROACH_WEIGHTS &&
        settings.calibrator == CALIBRATOR_AUTO && can_share_table(&settings, layer) &&
        can_smooth_table(group))
        settings.smoothing = SMOOTHING_TIED;
    return settings;
}

/* ---- Constants ---- */

qrt_status read_layer_matrix(const scheme_context *ctx, arena *scratch, const node *layer, int slot,
                             bool transpose, float bound, matrix *m, qrt_error *error)
{
    qrt_status status =
        matrix_read(scratch, ctx->team, layer->inputs[slot], transpose, bound, m, error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "%s: layer \"%s\"", ctx->graph->source, layer->name);
    return QRT_OK;
}

static int8_constant *keep_constant(arena *a, const value *source, const int8_matrix *m,
                                    qrt_quant quant)
{
    quant.size = sizeof quant;
    quant.type = QRT_I8;
    quant.scales = m->scales;
    const int8_constant constant = {arena_printf(a, "%s_int8", source->name),
                                    {QRT_I8, 2, {(int64_t)m->rows, (int64_t)m->columns}, m->data},
                                    arena_copy(a, &quant, sizeof quant),
                                    NULL};
    return arena_copy(a, &constant, sizeof constant);
}

qrt_status quantize_table(const scheme_context *ctx, const node *layer, int slot, bool smoothed,
                          const int8_constant **table, qrt_error *error)
{
    const int8_constant **known = &ctx->tables[2 * (size_t)layer->inputs[slot]->id + smoothed];
    *table = *known;
    if (*known)
        return QRT_OK;
    arena *scratch = arena_create(ctx->kept);
    matrix source;
    const float bound = smoothed ? GREATEST_FACTOR : FLT_MAX; /* a table may hold masks */
    TRY(read_layer_matrix(ctx, scratch, layer, slot, false, bound, &source, error));
    const float *pre_scale = smoothed ? smooth_table(ctx->kept, layer, &source) : NULL;
    const int8_matrix rounded = round_table(ctx->kept, ctx->team, &source);
    int8_constant *made = keep_constant(ctx->kept, layer->inputs[slot], &rounded,
                                        (qrt_quant){.granularity = QRT_PER_CHANNEL});
    made->pre_scale = pre_scale;
    *table = *known = made;
    arena_destroy(scratch);
    return QRT_OK;
}

/* ---- The float weights of a scheme ---- */

typedef struct scheme_weights {
    size_t count;
    layer_weight *floats;   /* the distinct weights */
    size_t *index;          /* by layer */
    const float *pre_scale; /* NULL unless a smoothed table fixes it */
} scheme_weights;

static const hessian *hessian_of(const scheme *s)
{
    return s->settings.round_to_nearest ? NULL : s->group->hessian;
}

static qrt_status read_weights(const scheme_context *ctx, arena *scratch, const scheme *s,
                               scheme_weights *weights, qrt_error *error)
{
    *weights = (scheme_weights){0, ARENA_NEW(scratch, layer_weight, s->layers.count),
                                ARENA_NEW(scratch, size_t, s->layers.count), NULL};
    if (s->settings.smoothing == SMOOTHING_TIED) {
        const int8_constant *table;
        TRY(quantize_table(ctx, s->layers.items[0].layer->node, LINEAR_WEIGHT, true, &table,
                           error));
        weights->pre_scale = table->pre_scale;
    }
    size_t *keys = ARENA_NEW(scratch, size_t, s->layers.count);
    map by_key = {0};
    for (size_t i = 0; i < s->layers.count; i++) {
        const node *linear = s->layers.items[i].layer->node;
        keys[i] = linear_weight_key(linear);
        const size_t *known = map_get(&by_key, &keys[i], sizeof *keys);
        weights->index[i] = known ? *known : weights->count++;
        if (known)
            continue;
        map_put(scratch, &by_key, &keys[i], sizeof *keys, &weights->index[i]);
        layer_weight *source = &weights->floats[weights->index[i]];
        TRY(read_layer_matrix(ctx, scratch, linear, LINEAR_WEIGHT, linear_is_transposed(linear),
                              GREATEST_FACTOR, &source->matrix, error));
        source->importance = output_importance(scratch, linear);
        const bool is_table = can_share_table(&s->settings, s->layers.items[i].layer);
        source->error_left = compensation_leaves(is_table ? NULL : hessian_of(s));
    }
    return QRT_OK;
}

static void analyse(const scheme_context *ctx, scheme *s, const scheme_weights *weights)
{
    if (!s->analysed)
        s->choices = choose_params(ctx->kept, s->group->statistics, weights->floats, weights->count,
                                   &s->settings, weights->pre_scale);
    s->analysed = true;
}

qrt_status scheme_analyse(const scheme_context *ctx, scheme *s, qrt_error *error)
{
    if (s->analysed)
        return QRT_OK;
    arena *scratch = arena_create(ctx->kept);
    scheme_weights weights;
    const qrt_status status = read_weights(ctx, scratch, s, &weights, error);
    if (status == QRT_OK)
        analyse(ctx, s, &weights);
    arena_destroy(scratch);
    return status;
}

/* ---- Finishing ---- */

/* Chooses the approach and returns the input's parameters; for weights alone, just a pre-scale. */
static activation_params choose_approach(const scheme_context *ctx, arena *scratch, scheme *s,
                                         const scheme_weights *weights, bool granted)
{
    s->approach = s->settings.approach;
    s->error = NAN;
    if (s->approach == APPROACH_WEIGHTS || !s->group->statistics) {
        const node *linear = s->layers.items[0].layer->node;
        const bool inputs_differ = s->group->readers.count > 1;
        activation_params params =
            params_without_data(scratch, linear->inputs[LINEAR_X], linear_depth(linear),
                                s->settings.symmetric_activations || inputs_differ);
        params.pre_scale = weights->pre_scale ? weights->pre_scale : params.pre_scale;
        return params;
    }
    analyse(ctx, s, weights);
    if (s->approach == APPROACH_AUTO)
        s->approach = prefers_run_time_scales(s, granted) ? APPROACH_DYNAMIC : APPROACH_STATIC;
    const params_choice *chosen =
        s->approach == APPROACH_DYNAMIC ? &s->choices.per_row : &s->choices.fixed;
    s->error = chosen->error;
    return chosen->params;
}

typedef struct rounded_weight {
    const int8_constant *constant;
    const double *mean_error; /* NULL without bias correction */
} rounded_weight;

static rounded_weight quantize_weight(const scheme_context *ctx, arena *scratch, const scheme *s,
                                      const node *linear, const layer_weight *source,
                                      const activation_params *params, const input_means *means)
{
    const weight_form form = weight_form_of(&s->settings);
    const weight_rounding how = {.form = form,
                                 .groups = 1,
                                 .pre_scale = params->pre_scale,
                                 .hessian = hessian_of(s),
                                 .mean_is_corrected = means};
    const int8_matrix rounded = round_weight(ctx->kept, ctx->team, &source->matrix, &how);
    const qrt_quant quant = {.granularity = form.per_tensor ? QRT_PER_TENSOR : QRT_PER_CHANNEL,
                             .axis = !form.per_tensor,
                             .zero_points = form.asymmetric ? rounded.zero_points : NULL};
    return (rounded_weight){
        keep_constant(ctx->kept, linear->inputs[LINEAR_WEIGHT], &rounded, quant),
        means ? mean_output_error(scratch, means, 1, &source->matrix, &rounded) : NULL};
}

static const float *corrected_bias(arena *a, const node *linear, const double *mean_error)
{
    const value *bias = linear->inputs[LINEAR_BIAS];
    const size_t width = linear_width(linear);
    float *corrected = ARENA_NEW(a, float, width);
    for (size_t n = 0; n < width; n++) {
        double original = bias ? element_real(bias->data, bias->type, (int64_t)n) : 0;
        corrected[n] = (float)(original + mean_error[n]);
    }
    return corrected;
}

qrt_status scheme_finish(const scheme_context *ctx, scheme *s, bool granted, qrt_error *error)
{
    if (s->finished)
        return QRT_OK;
    arena *scratch = arena_create(ctx->kept);
    scheme_weights weights;
    TRY(read_weights(ctx, scratch, s, &weights, error));
    const activation_params params = choose_approach(ctx, scratch, s, &weights, granted);
    if (s->approach != APPROACH_WEIGHTS)
        s->input_quant = params_annotation(ctx->kept, &params);
    input_means means = {0};
    if (s->settings.bias_correction)
        means = input_means_of(scratch, s->group->statistics, &params);
    rounded_weight *rounded = ARENA_NEW(scratch, rounded_weight, weights.count);
    for (size_t i = 0; i < s->layers.count; i++) {
        scheme_layer *layer = &s->layers.items[i];
        const node *linear = layer->layer->node;
        layer->transposed = can_share_table(&s->settings, layer->layer);
        if (layer->transposed) {
            TRY(quantize_table(ctx, linear, LINEAR_WEIGHT, s->settings.smoothing == SMOOTHING_TIED,
                               &layer->weight, error));
            continue;
        }
        rounded_weight *weight = &rounded[weights.index[i]];
        if (!weight->constant)
            *weight = quantize_weight(ctx, scratch, s, linear, &weights.floats[weights.index[i]],
                                      &params, means.exact ? &means : NULL);
        layer->weight = weight->constant;
        if (weight->mean_error)
            layer->bias = corrected_bias(ctx->kept, linear, weight->mean_error);
    }
    s->finished = true;
    arena_destroy(scratch);
    return QRT_OK;
}
