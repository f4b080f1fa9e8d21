#include "quant/conv/convolutions.h"

#include "quant/conv/folding.h"
#include "quant/conv/pointwise.h"

/* True of a squeeze-and-excite gate or a classifier's head, for example. */
static bool reads_one_pixel(const node *conv)
{
    const value *x = conv->inputs[CONV_X];
    for (int axis = 1; axis + 1 < x->rank; axis++)
        if (!dim_is(dim_resolve(x->shape[axis]), 1))
            return false;
    return true;
}

layer_settings resolve_conv_settings(layer_settings settings, const node *conv, bool has_data)
{
    const bool insists =
        settings.approach == APPROACH_STATIC || settings.calibrator != CALIBRATOR_AUTO;
    const bool may_be_dynamic = has_data && can_be_linear(conv);
    if (settings.approach == APPROACH_DYNAMIC)
        settings.approach = may_be_dynamic ? APPROACH_DYNAMIC : APPROACH_WEIGHTS;
    else if (settings.approach == APPROACH_WEIGHTS ||
             (!insists && (!has_data || (reads_one_pixel(conv) && !settings.int8_sums))))
        settings.approach = APPROACH_WEIGHTS;
    else if (insists || settings.int8_sums || !may_be_dynamic || !reads_whole_pixels(conv))
        settings.approach = APPROACH_STATIC;
    /* Per-tensor weights can neither absorb input factors well nor produce output factors. */
    if (settings.per_tensor_weights && settings.smoothing == SMOOTHING_AUTO)
        settings.smoothing = SMOOTHING_OFF;
    return resolve_settings(settings, has_data, false);
}

/* ---- The cache ---- */

typedef struct cache_entry {
    layer_settings settings;
    const void *given; /* any other input that the result depends on */
    bool known;        /* set by the caches whose `result` may be NULL */
    const void *result;
    struct cache_entry *next;
} cache_entry;

static cache_entry *find_entry(arena *a, map *all, const void *subject,
                               const layer_settings *settings, const void *given)
{
    cache_entry *first = map_get(all, &subject, sizeof subject);
    for (cache_entry *entry = first; entry; entry = entry->next)
        if (entry->given == given && same_settings(&entry->settings, settings))
            return entry;
    cache_entry *entry = arena_copy(
        a, &(cache_entry){*settings, given, .next = first ? first->next : NULL}, sizeof *entry);
    if (first)
        first->next = entry;
    else
        map_put(a, all, arena_copy(a, &subject, sizeof subject), sizeof subject, entry);
    return entry;
}

/* A feature map's parameters, and their annotation with and without the pre-scale. */
typedef struct map_params {
    activation_params params;
    const qrt_quant *with_pre_scale, *plain;
} map_params;

/* Consumers whose settings give the same parameters get the same pointers. */
static const map_params *params_under(conv_cache *cache, const feature_map *fm,
                                      const float *factors, const layer_settings *settings)
{
    arena *a = cache->scheme_context->kept;
    const layer_settings ranging = range_settings(settings);
    cache_entry *entry = find_entry(a, &cache->params, fm, &ranging, factors);
    if (!entry->result) {
        map_params form = {.params = feature_map_params(a, fm, factors, &ranging)};
        form.with_pre_scale = params_annotation(a, &form.params);
        qrt_quant *plain = arena_copy(a, form.with_pre_scale, sizeof *plain);
        plain->pre_scale = NULL;
        form.plain = plain;
        entry->result = arena_copy(a, &form, sizeof form);
    }
    return entry->result;
}

/* The factors that `maps` share. Rules can change a factor group's members, so the cache key is the
 * whole list. */
static const float *factors_of(conv_cache *cache, const feature_map *const *maps, size_t count,
                               const layer_settings *settings)
{
    arena *a = cache->scheme_context->kept;
    const size_t bytes = count * sizeof *maps;
    void *list = map_get(&cache->lists, maps, bytes);
    if (!list) {
        list = arena_copy(a, maps, bytes);
        map_put(a, &cache->lists, list, bytes, list);
    }
    const layer_settings ranging = range_settings(settings);
    cache_entry *entry = find_entry(a, &cache->factors, list, &ranging, NULL);
    if (!entry->known)
        entry->result = choose_factors(a, maps, count, &ranging);
    entry->known = true;
    return entry->result;
}

/* Sets `*params` to run-time scales, or to NULL if auto finds that fixed scales suffice. */
static qrt_status pixel_scales(conv_cache *cache, const node *conv, const layer_settings *settings,
                               const activation_params **params, qrt_error *error)
{
    cache_entry *entry =
        find_entry(cache->scheme_context->kept, &cache->params, conv, settings, NULL);
    const feature_map *x = cache->conv_stats->of_value[conv->inputs[CONV_X]->id];
    *params = entry->result;
    if (entry->known)
        return QRT_OK;
    const activation_params *fixed =
        settings->approach == APPROACH_AUTO
            ? &params_under(cache, x, factors_of(cache, &x, 1, settings), settings)->params
            : NULL;
    const filter_input input = {x->statistics, cache->conv_stats->patches[conv->id], fixed};
    const statistics *output = cache->conv_stats->of_value[conv->outputs[0]->id]->statistics;
    TRY(choose_pixel_scales(cache->scheme_context, conv, &input, output, settings, params, error));
    entry->result = *params;
    entry->known = true;
    return QRT_OK;
}

/* ---- Folding ---- */

/* Whether saturation can replace each clip, as in ReLU6: no channel may exceed the clip's bound. */
static bool saturation_can_clip(conv_cache *cache, const factor_group *group, const float *factors)
{
    for (size_t i = 0; i < group->members.count; i++) {
        const value *v = group->members.items[i];
        const float bound = node_float(v->producer, "max", INFINITY);
        if (bound == INFINITY)
            continue;
        const activation_params *params =
            &params_under(cache, cache->conv_stats->of_value[v->id], factors, group->settings)
                 ->params;
        const float top = params->scale * ((float)(ACTIVATION_MAX - params->zero_point) - 0.5F);
        if (top > bound * interval_of(factors, params->channels).low)
            return false;
    }
    return true;
}

static void fold_factors(const conv_network *net)
{
    conv_cache *cache = net->cache;
    const factor_groups groups =
        foldable_groups(net->arena, cache->scheme_context->graph, cache->conv_stats, net->fixed);
    for (size_t k = 0; k < groups.count; k++) {
        const factor_group *f = &groups.items[k];
        const float *factors = factors_of(cache, f->maps.items, f->maps.count, f->settings);
        const bool folds = !factors || saturation_can_clip(cache, f, factors);
        for (size_t i = 0; folds && i < f->members.count; i++) {
            net->is_final[f->members.items[i]->id] = true;
            net->folded[f->members.items[i]->id] = factors;
        }
    }
}

qrt_status convolutions_start(arena *a, conv_cache *cache, layer_settings *const *settings,
                              conv_network *net, qrt_error *error)
{
    const graph *g = cache->scheme_context->graph;
    *net = (conv_network){cache,
                          a,
                          settings,
                          ARENA_NEW(a, const layer_settings *, g->node_ids),
                          ARENA_NEW(a, const float *, g->value_ids),
                          ARENA_NEW(a, bool, g->value_ids),
                          ARENA_NEW(a, conv_scheme, g->node_ids)};
    FOR_EACH_NODE (n, g) {
        layer_settings *own = settings[n->id];
        const activation_params **per_pixel = &net->schemes[n->id].per_pixel;
        if (!own || own->approach == APPROACH_WEIGHTS)
            continue;
        if (own->approach != APPROACH_STATIC)
            TRY(pixel_scales(cache, n, own, per_pixel, error));
        own->approach = *per_pixel ? APPROACH_DYNAMIC : APPROACH_STATIC;
        net->fixed[n->id] = *per_pixel ? NULL : own;
    }
    if (cache->conv_stats)
        fold_factors(net);
    return QRT_OK;
}

/* ---- One layer ---- */

static const map_params *map_params_of(const conv_network *net, const value *v,
                                       const layer_settings *settings)
{
    const feature_map *fm = net->cache->conv_stats->of_value[v->id];
    const float *factors =
        net->is_final[v->id] ? net->folded[v->id] : factors_of(net->cache, &fm, 1, settings);
    return params_under(net->cache, fm, factors, settings);
}

const qrt_quant *feature_map_annotation(const conv_network *net, const value *v,
                                        const layer_settings *settings)
{
    const map_params *form = map_params_of(net, v, settings);
    return net->folded[v->id] ? form->plain : form->with_pre_scale;
}

static qrt_status find_filter(const conv_network *net, const node *conv, filter *result,
                              qrt_error *error)
{
    conv_cache *cache = net->cache;
    arena *a = cache->scheme_context->kept;
    const layer_settings *settings = net->settings[conv->id];
    const value *x = conv->inputs[CONV_X];
    filter_input input = {0};
    if (conv_statistics_cover(cache->conv_stats, conv))
        input = (filter_input){cache->conv_stats->of_value[x->id]->statistics,
                               cache->conv_stats->patches[conv->id],
                               net->fixed[conv->id] ? &map_params_of(net, x, settings)->params
                                                    : net->schemes[conv->id].per_pixel};
    cache_entry *entry = find_entry(a, &cache->filters, conv, settings, input.params);
    if (!entry->result) {
        TRY(quantize_filter(cache->scheme_context, conv, settings, &input, result, error));
        entry->result = arena_copy(a, result, sizeof *result);
    }
    *result = *(const filter *)entry->result;
    return QRT_OK;
}

/* Whether other runtimes see a QuantizeLinear right after the Conv, or after its ReLU or clip. */
static bool is_quantized_at_once(const conv_network *net, const node *conv)
{
    const char *activation = node_text(conv, "activation", "none");
    const value *y = conv->outputs[0];
    FOR_EACH_USE (u, y)
        if (!reads_folded(u, net->fixed))
            return false;
    return (strcmp(activation, "none") == 0 || strcmp(activation, "relu") == 0) &&
           !conv->inputs[CONV_RESIDUAL] && y->output_count == 0 &&
           !feature_map_annotation(net, y, net->fixed[conv->id])->pre_scale;
}

qrt_status convolutions_add(const conv_network *net, const node *conv, qrt_error *error)
{
    conv_scheme *s = &net->schemes[conv->id];
    const layer_settings *settings = net->fixed[conv->id];
    TRY(find_filter(net, conv, &s->filter, error));
    if (s->per_pixel)
        s->input_quant = params_annotation(net->cache->scheme_context->kept, s->per_pixel);
    if (!settings)
        return QRT_OK;
    s->input_quant = feature_map_annotation(net, conv->inputs[CONV_X], settings);
    const value *residual = conv->inputs[CONV_RESIDUAL];
    if (residual && !feature_map_annotation(net, residual, settings)->pre_scale)
        s->residual_quant = feature_map_annotation(net, residual, settings);
    const feature_map *sums = net->cache->conv_stats->sums_of[conv->id];
    if (!sums)
        return QRT_OK;
    /* The sums cannot have a pre-scale, so any factors that they need must have been folded. */
    const bool adds_in_int8 =
        s->residual_quant && feeds_fixed_conv(conv->outputs[0], net->fixed) &&
        (net->is_final[conv->outputs[0]->id] || !factors_of(net->cache, &sums, 1, settings));
    if (adds_in_int8 || (settings->int8_sums && !is_quantized_at_once(net, conv)))
        s->sum_quant =
            params_under(net->cache, sums, net->folded[conv->outputs[0]->id], settings)->plain;
    return QRT_OK;
}
