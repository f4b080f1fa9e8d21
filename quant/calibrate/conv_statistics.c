#include "quant/calibrate/conv_statistics.h"

#include "core/ops/builder.h"
#include "core/ops/nn/window.h"
#include "quant/calibrate/tap.h"
#include "quant/parallel.h"

/* ---- Choosing and tapping ---- */

typedef struct chooser {
    arena *arena;
    conv_statistics *set;
    bool histograms;
} chooser;

static feature_map *new_feature_map(const chooser *c, const node *layer, const value *like)
{
    feature_map *fm = ARENA_NEW(c->arena, feature_map, 1);
    *fm = (feature_map){layer, like, .statistics = statistics_create(c->arena, channels_of(like)),
                        .greatest = INFINITY};
    fm->statistics->whole = distribution_create(c->arena, c->histograms);
    LIST_PUSH(c->arena, c->set->all, fm);
    return fm;
}

static feature_map *watch(const chooser *c, const node *layer, const value *v)
{
    feature_map **known = &c->set->of_value[v->id];
    if (!*known)
        *known = new_feature_map(c, layer, v);
    if (v->producer && v->producer->op == OP_CONV)
        (*known)->greatest = larger(node_float(v->producer, "max", INFINITY), 0);
    return *known;
}

static void watch_layer(const chooser *c, planned_layer *layer, const layer_settings *settings)
{
    const node *conv = layer->node;
    LIST_PUSH(c->arena, c->set->convs, conv);
    watch(c, conv, conv->inputs[CONV_X]);
    if (conv->inputs[CONV_RESIDUAL])
        watch(c, conv, conv->inputs[CONV_RESIDUAL]);
    if (conv->inputs[CONV_RESIDUAL] || settings->int8_sums)
        c->set->sums_of[conv->id] = new_feature_map(c, conv, conv->outputs[0]);
    layer->output = &watch(c, conv, conv->outputs[0])->statistics->whole;
    if (!settings->round_to_nearest || settings->bias_correction)
        c->set->patches[conv->id] =
            hessian_create(c->arena, filter_groups(conv), filter_depth(conv));
}

conv_statistics *conv_statistics_create(arena *a, const graph *g, const rule_list *rules,
                                        bool histograms, quantize_plan *plan)
{
    conv_statistics *set = ARENA_NEW(a, conv_statistics, 1);
    set->of_value = ARENA_NEW(a, feature_map *, g->value_ids);
    set->sums_of = ARENA_NEW(a, feature_map *, g->node_ids);
    set->patches = ARENA_NEW(a, hessian *, g->node_ids);
    const chooser c = {a, set, histograms};
    for (size_t i = 0; i < plan->layers.count; i++) {
        planned_layer *layer = &plan->layers.items[i];
        if (layer->node->op != OP_CONV || layer->reason)
            continue;
        const layer_settings settings = settings_of(rules, layer->node);
        watch_layer(&c, layer, &settings);
    }
    return set;
}

static void add_output(graph *copy, feature_map *fm, value *v)
{
    fm->tap = copy->outputs.count;
    graph_add_output(copy, arena_printf(copy->arena, "calibration tap %zu", fm->tap), v);
}

/* The sums come from a copy of the Conv that has no epilogue. */
static qrt_status tap_sums(graph *copy, node *conv, feature_map *fm, qrt_error *error)
{
    attribute *attributes = ARENA_NEW(copy->arena, attribute, conv->attributes.count + 1);
    for (size_t i = 0, kept = 0; i < conv->attributes.count; i++)
        if (!is_epilogue_attribute(conv->attributes.items[i].name))
            attributes[kept++] = conv->attributes.items[i];
    builder b = {.graph = copy, .before = conv, .name = conv->name, .error = error};
    add_output(copy, fm,
               BUILD_WITH(&b, OP_CONV, attributes, conv->inputs[CONV_X], conv->inputs[CONV_WEIGHT],
                          conv->inputs[CONV_BIAS], NULL));
    return b.status;
}

qrt_status conv_statistics_tap(const conv_statistics *set, graph *copy, qrt_error *error)
{
    size_t next = 0;
    FOR_EACH_NODE (n, copy) {
        if (next == set->convs.count || n->id != set->convs.items[next]->id)
            continue;
        next++;
        value *const tensors[] = {n->inputs[CONV_X], n->inputs[CONV_RESIDUAL], n->outputs[0]};
        for (size_t i = 0; i < COUNT_OF(tensors); i++)
            if (tensors[i] && !set->of_value[tensors[i]->id]->tap)
                add_output(copy, set->of_value[tensors[i]->id], tensors[i]);
        if (set->sums_of[n->id])
            TRY(tap_sums(copy, n, set->sums_of[n->id], error));
    }
    return QRT_OK;
}

/* ---- A batch ---- */

static const qrt_tensor *tap_of(const conv_batch *b, const value *v)
{
    return qrt_request_output(b->request, b->set->of_value[v->id]->tap);
}

static void add_batch_to_map(const conv_batch *b, const feature_map *fm)
{
    const qrt_tensor *tap = qrt_request_output(b->request, fm->tap);
    for (size_t sample = 0; sample < b->batch->samples; sample++) {
        tap_visit_rows(tap, false, b->batch, sample, add_to_statistics,
                       &(tap_rows){tap->data, fm->statistics->channels, fm->statistics});
        statistics_end_sample(fm->statistics);
    }
}

typedef struct patch_visit {
    hessian *hessian;
    tensor x, y;
    window window;
    row_picker picker;
} patch_visit;

static void count_pixel(void *user, size_t pixel)
{
    (void)pixel;
    ++*(size_t *)user;
}

static void add_patch(void *user, size_t pixel)
{
    patch_visit *p = user;
    if (!row_picker_takes(&p->picker))
        return;
    const int64_t taps = window_taps(&p->window), channels = p->x.shape[p->x.rank - 1];
    float *patch = p->hessian->row;
    for (int64_t tap = 0; tap < taps; tap++) {
        const int64_t source = window_pixel(&p->window, &p->x, &p->y, (int64_t)pixel, tap);
        for (int64_t c = 0; c < channels; c++)
            patch[c * taps + tap] = source < 0 ? 0 : ((float *)p->x.data)[source * channels + c];
    }
    hessian_add_row(p->hessian, patch);
}

static tensor tensor_of(const qrt_tensor *tap)
{
    tensor t = {tap->type, (int)tap->rank, .data = (void *)tap->data};
    memcpy(t.shape, tap->shape, tap->rank * sizeof *t.shape);
    return t;
}

static void add_batch_to_patches(const conv_batch *b, const node *conv)
{
    const qrt_tensor *output = tap_of(b, conv->outputs[0]);
    patch_visit p = {b->set->patches[conv->id], tensor_of(tap_of(b, conv->inputs[CONV_X])),
                     .y = tensor_of(output)};
    p.window = window_between(conv, &p.x, &p.y);
    for (size_t sample = 0; p.hessian && sample < b->batch->samples; sample++) {
        size_t pixels = 0;
        tap_visit_rows(output, false, b->batch, sample, count_pixel, &pixels);
        p.picker = row_picker_start(b->first_sample + sample, b->all_samples, pixels);
        tap_visit_rows(output, false, b->batch, sample, add_patch, &p);
    }
}

static void add_batch_to_part(void *context, size_t index)
{
    const conv_batch *b = context;
    const conv_statistics *set = b->set;
    if (index < set->all.count)
        add_batch_to_map(b, set->all.items[index]);
    else
        add_batch_to_patches(b, set->convs.items[index - set->all.count]);
}

qrt_status conv_statistics_add_batch(conv_batch *batch, const graph *g, qrt_team *team,
                                     qrt_error *error)
{
    const conv_statistics *set = batch->set;
    parallel_for(team, set->all.count + set->convs.count, add_batch_to_part, batch);
    for (size_t i = 0; i < set->all.count; i++) {
        const feature_map *fm = set->all.items[i];
        if (!statistics_finite(fm->statistics))
            return FAIL(error, QRT_INVALID,
                        "%s: layer \"%s\": its %s holds NaN or infinity on the calibration data",
                        g->source, fm->layer->name,
                        fm->like->producer == fm->layer ? "output" : "input");
    }
    return QRT_OK;
}

bool conv_statistics_finish(const conv_statistics *set)
{
    bool any = false;
    for (size_t i = 0; i < set->convs.count; i++) {
        const node *conv = set->convs.items[i];
        if (set->patches[conv->id])
            hessian_finish(set->patches[conv->id]);
        any |= conv_statistics_cover(set, conv);
    }
    return any;
}

bool conv_statistics_cover(const conv_statistics *set, const node *conv)
{
    const feature_map *x = set ? set->of_value[conv->inputs[CONV_X]->id] : NULL;
    const feature_map *y = set ? set->of_value[conv->outputs[0]->id] : NULL;
    return x && y && x->statistics->rows > 0 && y->statistics->rows > 0;
}
