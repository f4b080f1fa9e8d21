#include "quant/conv/convolutions.h"

#include "quant/conv/factors.h"
#include "quant/conv/folding.h"
#include "quant/conv/pointwise.h"

/* Such as a squeeze-and-excite gate, or a classifier's head. */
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
    /* Weights with one scale could neither take the factors well nor give them. */
    if (settings.per_tensor_weights && settings.smoothing == SMOOTHING_AUTO)
        settings.smoothing = SMOOTHING_OFF;
    return resolve_settings(settings, has_data, false);
}

/* ---- What has been made ---- */

typedef struct made {
    layer_settings settings;
    const void *given; /* what else the result follows from */
    bool known;
    const void *result;
    struct made *next;
} made;

static made *recall(arena *a, map *all, const void *subject, const layer_settings *settings,
                    const void *given)
{
    made *first = map_get(all, &subject, sizeof subject);
    for (made *entry = first; entry; entry = entry->next)
        if (entry->given == given && same_settings(&entry->settings, settings))
            return entry;
    made *entry =
        arena_copy(a, &(made){*settings, given, .next = first ? first->next : NULL}, sizeof *entry);
    if (first)
        first->next = entry;
    else
        map_put(a, all, arena_copy(a, &subject, sizeof subject), sizeof subject, entry);
    return entry;
}

/* An image's grid, and the two forms that its annotation can take. */
typedef struct image_form {
    activation_params params;
    const qrt_quant *with_pre_scale, *plain;
} image_form;

/* Readers whose settings give an image the same grid get the same pointers. */
static const image_form *form_under(conv_shop *shop, const image *im, const float *factors,
                                    const layer_settings *settings)
{
    arena *a = shop->scheme_context->kept;
    const layer_settings ranging = ranging_settings(settings);
    made *entry = recall(a, &shop->grids, im, &ranging, factors);
    if (!entry->known) {
        image_form form = {.params = image_params(a, im, factors, &ranging)};
        form.with_pre_scale = params_annotation(a, &form.params);
        qrt_quant *plain = arena_copy(a, form.with_pre_scale, sizeof *plain);
        plain->pre_scale = NULL;
        form.plain = plain;
        entry->result = arena_copy(a, &form, sizeof form);
    }
    entry->known = true;
    return entry->result;
}

static const float *own_factors(conv_shop *shop, const image *im, const layer_settings *settings)
{
    arena *a = shop->scheme_context->kept;
    const layer_settings ranging = ranging_settings(settings);
    made *entry = recall(a, &shop->factors, im, &ranging, NULL);
    if (!entry->known)
        entry->result = choose_factors(a, &im, 1, &ranging);
    entry->known = true;
    return entry->result;
}

/* NULL if the settings leave the choice open, and fixed scales will do. */
static qrt_status pixel_scales(conv_shop *shop, const node *conv, const layer_settings *settings,
                               const activation_params **params, qrt_error *error)
{
    made *entry = recall(shop->scheme_context->kept, &shop->grids, conv, settings, NULL);
    const image *x = shop->images->of_value[conv->inputs[CONV_X]->id];
    *params = entry->result;
    if (entry->known)
        return QRT_OK;
    const activation_params *fixed =
        settings->approach == APPROACH_AUTO
            ? &form_under(shop, x, own_factors(shop, x, settings), settings)->params
            : NULL;
    const filter_input input = {x->statistics, shop->images->patches[conv->id], fixed};
    const statistics *output = shop->images->of_value[conv->outputs[0]->id]->statistics;
    TRY(choose_pixel_scales(shop->scheme_context, conv, &input, output, settings, params, error));
    entry->result = *params;
    entry->known = true;
    return QRT_OK;
}

/* ---- Folding ---- */

/* Rules can join other images to a family, so it is known by the whole list of them. */
static const float *family_factors(conv_shop *shop, const image_family *family)
{
    arena *a = shop->scheme_context->kept;
    const size_t bytes = family->images.count * sizeof *family->images.items;
    void *list = map_get(&shop->lists, family->images.items, bytes);
    if (!list) {
        list = arena_copy(a, family->images.items, bytes);
        map_put(a, &shop->lists, list, bytes, list);
    }
    const layer_settings ranging = ranging_settings(family->settings);
    made *entry = recall(a, &shop->factors, list, &ranging, NULL);
    if (!entry->known)
        entry->result = choose_factors(a, list, family->images.count, &ranging);
    entry->known = true;
    return entry->result;
}

/* Whether every channel saturates no later than at the bound of its clip, as in ReLU6. */
static bool saturation_can_clip(conv_shop *shop, const image_family *family, const float *factors)
{
    for (size_t i = 0; i < family->members.count; i++) {
        const value *v = family->members.items[i];
        const float bound = node_float(v->producer, "max", INFINITY);
        if (bound == INFINITY)
            continue;
        const activation_params *params =
            &form_under(shop, shop->images->of_value[v->id], factors, family->settings)->params;
        const float top = params->scale * ((float)(ACTIVATION_MAX - params->zero_point) - 0.5F);
        if (top > bound * interval_of(factors, params->channels).low)
            return false;
    }
    return true;
}

static void fold_factors(const conv_network *net)
{
    conv_shop *shop = net->shop;
    const family_list families =
        foldable_families(net->arena, shop->scheme_context->graph, shop->images, net->fixed);
    for (size_t k = 0; k < families.count; k++) {
        const image_family *f = &families.items[k];
        const float *factors = family_factors(shop, f);
        const bool folds = !factors || saturation_can_clip(shop, f, factors);
        for (size_t i = 0; folds && i < f->members.count; i++) {
            net->settled[f->members.items[i]->id] = true;
            net->folded[f->members.items[i]->id] = factors;
        }
    }
}

qrt_status convolutions_start(arena *a, conv_shop *shop, layer_settings *const *settings,
                              conv_network *net, qrt_error *error)
{
    const graph *g = shop->scheme_context->graph;
    *net = (conv_network){shop,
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
            TRY(pixel_scales(shop, n, own, per_pixel, error));
        own->approach = *per_pixel ? APPROACH_DYNAMIC : APPROACH_STATIC;
        net->fixed[n->id] = *per_pixel ? NULL : own;
    }
    if (shop->images)
        fold_factors(net);
    return QRT_OK;
}

/* ---- One layer ---- */

static const image_form *form_of(const conv_network *net, const value *v,
                                 const layer_settings *settings)
{
    const image *im = net->shop->images->of_value[v->id];
    const float *factors =
        net->settled[v->id] ? net->folded[v->id] : own_factors(net->shop, im, settings);
    return form_under(net->shop, im, factors, settings);
}

const qrt_quant *image_annotation(const conv_network *net, const value *v,
                                  const layer_settings *settings)
{
    const image_form *form = form_of(net, v, settings);
    return net->folded[v->id] ? form->plain : form->with_pre_scale;
}

static qrt_status find_filter(const conv_network *net, const node *conv, filter *result,
                              qrt_error *error)
{
    conv_shop *shop = net->shop;
    arena *a = shop->scheme_context->kept;
    const layer_settings *settings = net->settings[conv->id];
    const value *x = conv->inputs[CONV_X];
    filter_input input = {0};
    if (conv_statistics_cover(shop->images, conv))
        input = (filter_input){shop->images->of_value[x->id]->statistics,
                               shop->images->patches[conv->id],
                               net->fixed[conv->id] ? &form_of(net, x, settings)->params
                                                    : net->schemes[conv->id].per_pixel};
    made *entry = recall(a, &shop->filters, conv, settings, input.params);
    if (!entry->known) {
        TRY(round_filter(shop->scheme_context, conv, settings, &input, result, error));
        entry->result = arena_copy(a, result, sizeof *result);
    }
    entry->known = true;
    *result = *(const filter *)entry->result;
    return QRT_OK;
}

/* Whether other runtimes see a QuantizeLinear right after the Conv, or after its ReLU or clip. */
static bool goes_straight_to_bytes(const conv_network *net, const node *conv)
{
    const char *activation = node_text(conv, "activation", "none");
    const value *y = conv->outputs[0];
    FOR_EACH_USE (u, y)
        if (!reads_folded(u, net->fixed))
            return false;
    return (strcmp(activation, "none") == 0 || strcmp(activation, "relu") == 0) &&
           !conv->inputs[CONV_RESIDUAL] && y->output_count == 0 &&
           !image_annotation(net, y, net->fixed[conv->id])->pre_scale;
}

qrt_status convolutions_add(const conv_network *net, const node *conv, qrt_error *error)
{
    conv_scheme *s = &net->schemes[conv->id];
    const layer_settings *settings = net->fixed[conv->id];
    TRY(find_filter(net, conv, &s->filter, error));
    if (s->per_pixel)
        s->input_quant = params_annotation(net->shop->scheme_context->kept, s->per_pixel);
    if (!settings)
        return QRT_OK;
    s->input_quant = image_annotation(net, conv->inputs[CONV_X], settings);
    const value *residual = conv->inputs[CONV_RESIDUAL];
    if (residual && !image_annotation(net, residual, settings)->pre_scale)
        s->residual_quant = image_annotation(net, residual, settings);
    const image *sums = net->shop->images->sums_of[conv->id];
    if (!sums)
        return QRT_OK;
    /* The sums can have no pre-scale, so factors that they need must have been folded. */
    const bool adds_bytes =
        s->residual_quant && feeds_fixed_conv(conv->outputs[0], net->fixed) &&
        (net->settled[conv->outputs[0]->id] || !own_factors(net->shop, sums, settings));
    if (adds_bytes || (settings->int8_sums && !goes_straight_to_bytes(net, conv)))
        s->sum_quant =
            form_under(net->shop, sums, net->folded[conv->outputs[0]->id], settings)->plain;
    return QRT_OK;
}
