#include "quant/conv/convolutions.h"

#include "core/ops/quantize.h"
#include "core/passes/rewrite.h"

layer_settings resolve_conv_settings(layer_settings settings, bool has_data)
{
    const bool insists =
        settings.approach == APPROACH_STATIC || settings.calibrator != CALIBRATOR_AUTO;
    if (settings.approach == APPROACH_DYNAMIC || settings.approach == APPROACH_WEIGHTS ||
        (!has_data && !insists)) {
        settings.approach = APPROACH_WEIGHTS;
        return resolve_settings(settings, has_data, false);
    }
    settings.approach = APPROACH_STATIC;
    settings.smoothing = SMOOTHING_OFF;
    settings.strength = 0;
    /* A few huge activations would set the range under squared error, yet hardly move the answer.
     */
    if (settings.calibrator == CALIBRATOR_AUTO)
        settings.calibrator = CALIBRATOR_HIST;
    return settings;
}

/* ---- What has been made ---- */

typedef struct made {
    layer_settings settings;
    const void *result;
    struct made *next;
} made;

/* The entry for `subject` under these settings, whose result is NULL if it is new. */
static made *recall(arena *a, map *known, const void *subject, const layer_settings *settings)
{
    made *first = map_get(known, &subject, sizeof subject);
    for (made *entry = first; entry; entry = entry->next)
        if (same_settings(&entry->settings, settings))
            return entry;
    made *entry =
        arena_copy(a, &(made){*settings, NULL, first ? first->next : NULL}, sizeof *entry);
    if (first)
        first->next = entry;
    else
        map_put(a, known, arena_copy(a, &subject, sizeof subject), sizeof subject, entry);
    return entry;
}

/* Readers whose settings give an image the same range get the same pointer. */
static const qrt_quant *grid_of(conv_shop *shop, const image *im, const layer_settings *settings)
{
    arena *a = shop->workshop->kept;
    const layer_settings ranging = {.calibrator = settings->calibrator,
                                    .percentile = settings->percentile,
                                    .symmetric_activations = settings->symmetric_activations};
    made *entry = recall(a, &shop->grids, im, &ranging);
    if (!entry->result) {
        const activation_grid grid = grid_spanning(calibrated_range(&im->whole, &ranging),
                                                   ranging.symmetric_activations, &(float){1}, 1);
        entry->result = grid_annotation(a, &grid);
    }
    return entry->result;
}

static qrt_status make_scheme(conv_shop *shop, conv_scheme *s, qrt_error *error)
{
    const node *conv = s->conv;
    filter_input input = {0};
    if (s->settings.approach == APPROACH_STATIC) {
        const image_set *images = shop->images;
        const value *residual = conv->inputs[CONV_RESIDUAL];
        const image *x = images->of_value[conv->inputs[CONV_X]->id];
        s->input_quant = grid_of(shop, x, &s->settings);
        input = (filter_input){x, images->coverage[conv->id], s->input_quant->scales[0]};
        if (residual) {
            s->residual_quant = grid_of(shop, images->of_value[residual->id], &s->settings);
            s->sum_quant = grid_of(shop, images->sums_of[conv->id], &s->settings);
        }
    }
    return round_filter(shop->workshop, conv, &s->settings, &input, &s->filter, error);
}

qrt_status conv_scheme_for(conv_shop *shop, const node *conv, const layer_settings *settings,
                           const conv_scheme **result, qrt_error *error)
{
    arena *a = shop->workshop->kept;
    made *entry = recall(a, &shop->schemes, conv, settings);
    if (!entry->result) {
        conv_scheme s = {.conv = conv, .settings = *settings};
        TRY(make_scheme(shop, &s, error));
        entry->result = arena_copy(a, &s, sizeof s);
    }
    *result = entry->result;
    return QRT_OK;
}

/* ---- Annotating ---- */

/* What the file itself has quantized stays as it is. */
static void annotate_convolution(annotator *an, node *conv, const conv_scheme *s)
{
    if (s->filter.bias)
        annotate_bias(an, conv, s->filter.bias);
    annotate_constant(an, conv, CONV_WEIGHT, &s->filter.weight);
    conv->input_quant[CONV_X] = s->input_quant;
    if (!conv->input_quant[CONV_RESIDUAL])
        conv->input_quant[CONV_RESIDUAL] = s->residual_quant;
    if (s->sum_quant && !node_attribute(conv, "sum_scale", ATTRIBUTE_FLOAT))
        round_conv_sums(an->graph, conv, s->sum_quant);
}

/* The annotation that all the readers of `v` share, not counting pools that have none. */
static const qrt_quant *common_annotation(const value *v, bool *has_float_reader)
{
    const qrt_quant *common = NULL;
    *has_float_reader = v->output_count > 0;
    FOR_EACH_USE (u, v) {
        const qrt_quant *own = node_quant(u->node, u->slot);
        if (!own && op_has_window(u->node->op) && u->node->op != OP_CONV)
            continue;
        *has_float_reader |= !own || !op_has_window(u->node->op) || (common && own != common);
        common = own;
    }
    return *has_float_reader ? NULL : common;
}

/* A pool reads bytes where that spares an INT8 Conv from writing floats. The greatest of some bytes
 * stands for the greatest number, so a MaxPool loses nothing by taking its readers' grid. */
static void annotate_pool(conv_shop *shop, node *pool, const conv_scheme *const *schemes)
{
    const value *x = pool->inputs[0];
    const conv_scheme *source = x->producer ? schemes[x->producer->id] : NULL;
    bool floats_needed = false, pooled_floats_needed = false;
    const qrt_quant *quant = common_annotation(x, &floats_needed);
    if (!source || !source->input_quant || floats_needed || node_quant(pool, 0) ||
        pool->output_count > 1)
        return;
    if (!quant && pool->op == OP_MAX_POOL && x->use_count == 1)
        quant = common_annotation(pool->outputs[0], &pooled_floats_needed);
    pool->input_quant[0] =
        quant ? quant : grid_of(shop, shop->images->of_value[x->id], &source->settings);
}

void annotate_convolutions(conv_shop *shop, annotator *an, const conv_scheme *const *schemes)
{
    FOR_EACH_NODE (n, an->graph)
        if (schemes[n->id])
            annotate_convolution(an, n, schemes[n->id]);
    FOR_EACH_NODE (n, an->graph)
        if (op_has_window(n->op) && n->op != OP_CONV)
            annotate_pool(shop, n, schemes);
}
