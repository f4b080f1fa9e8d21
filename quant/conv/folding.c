#include "quant/conv/folding.h"

#include "core/ops/math/quantize.h"

typedef struct finder {
    arena *arena;
    const conv_statistics *conv_stats;
    const layer_settings *const *fixed;
} finder;

layer_settings range_settings(const layer_settings *settings)
{
    return (layer_settings){.calibrator = settings->calibrator,
                            .smoothing = settings->smoothing,
                            .strength = settings->strength,
                            .percentile = settings->percentile,
                            .symmetric_activations = settings->symmetric_activations};
}

static bool is_float_pool(const node *n)
{
    return n && op_has_window(n->op) && n->op != OP_CONV && n->output_count == 1 &&
           !node_quant(n, 0);
}

bool reads_folded(const use *u, const layer_settings *const *fixed)
{
    return is_float_pool(u->node) ||
           (fixed[u->node->id] && (u->slot == CONV_X || u->slot == CONV_RESIDUAL));
}

bool feeds_fixed_conv(const value *v, const layer_settings *const *fixed)
{
    FOR_EACH_USE (u, v) {
        if (fixed[u->node->id])
            return true;
        const value *pooled = is_float_pool(u->node) ? u->node->outputs[0] : NULL;
        for (const use *next = pooled ? pooled->uses : NULL; next; next = next->next)
            if (fixed[next->node->id])
                return true;
    }
    return false;
}

static bool has_float_readers(const finder *f, const value *v)
{
    FOR_EACH_USE (u, v)
        if (!reads_folded(u, f->fixed))
            return true;
    return v->output_count > 0;
}

/* Whether the epilogue commutes with a positive factor. An upper bound does not, but the consumers'
 * saturation can replace it. Quantization that the file already has is left unchanged. */
static bool can_scale_results(const finder *f, const node *conv)
{
    const char *activation = node_text(conv, "activation", "none");
    const float least = node_float(conv, "min", 0);
    const value *y = conv->outputs[0];
    if (node_float(conv, "max", INFINITY) < INFINITY)
        FOR_EACH_USE (u, y)
            if (!f->fixed[u->node->id] || has_float_readers(f, y))
                return false;
    return !f->fixed[conv->id]->per_tensor_weights && (least == 0 || least == -INFINITY) &&
           !node_quant(conv, CONV_RESIDUAL) &&
           !node_attribute(conv, "sum_scale", ATTRIBUTE_FLOAT) &&
           (strcmp(activation, "none") == 0 || strcmp(activation, "relu") == 0 ||
            strcmp(activation, "leaky_relu") == 0);
}

static bool agrees(factor_group *group, const layer_settings *settings)
{
    group->settings = group->settings ? group->settings : settings;
    const layer_settings known = range_settings(group->settings);
    const layer_settings own = range_settings(settings);
    return same_settings(&known, &own);
}

/* A float consumer needs the factors undone by an extra Mul. That is cheap after a pool, and
 * worthwhile where a residual could not otherwise stay in INT8. */
static bool can_fold(const finder *f, factor_group *group)
{
    bool adds = false, is_read = false, needs_extra_pass = false;
    for (size_t i = 0; i < group->members.count; i++) {
        const value *v = group->members.items[i];
        const node *producer = v->producer;
        const bool pooled = is_float_pool(producer);
        if (!pooled && !(producer && f->fixed[producer->id] && can_scale_results(f, producer) &&
                         agrees(group, f->fixed[producer->id])))
            return false;
        FOR_EACH_USE (u, v) {
            if (f->fixed[u->node->id] && !agrees(group, f->fixed[u->node->id]))
                return false;
            is_read |= reads_folded(u, f->fixed);
        }
        adds |= !pooled && producer->inputs[CONV_RESIDUAL];
        needs_extra_pass |= !pooled && has_float_readers(f, v);
    }
    return is_read && (adds || !needs_extra_pass);
}

static void add_member(const finder *f, factor_group *group, const value *v)
{
    LIST_PUSH(f->arena, group->members, v);
    const feature_map *own = f->conv_stats->of_value[v->id];
    const node *producer = v->producer;
    const bool adds = producer && f->fixed[producer->id] && producer->inputs[CONV_RESIDUAL];
    if (adds && !feeds_fixed_conv(v, f->fixed))
        return;
    if (own && own->statistics->rows > 0)
        LIST_PUSH(f->arena, group->maps, own);
    if (adds)
        LIST_PUSH(f->arena, group->maps, f->conv_stats->sums_of[producer->id]);
}

factor_groups foldable_groups(arena *a, const graph *g, const conv_statistics *conv_stats,
                              const layer_settings *const *fixed)
{
    const finder f = {a, conv_stats, fixed};
    factor_groups all = {0};
    size_t *group_of = ARENA_NEW(a, size_t, g->value_ids); /* counted from 1 */
    FOR_EACH_NODE (n, g) {
        if (!fixed[n->id] && !is_float_pool(n))
            continue;
        const value *joined = n->inputs[fixed[n->id] ? CONV_RESIDUAL : 0];
        const value *first = joined ? joined : n->outputs[0];
        if (!group_of[first->id]) {
            LIST_PUSH(a, all, (factor_group){0});
            group_of[first->id] = all.count;
            add_member(&f, &all.items[all.count - 1], first);
        }
        group_of[n->outputs[0]->id] = group_of[first->id];
        if (joined)
            add_member(&f, &all.items[group_of[first->id] - 1], n->outputs[0]);
    }
    factor_groups foldable = {0};
    for (size_t i = 0; i < all.count; i++)
        if (can_fold(&f, &all.items[i]))
            LIST_PUSH(a, foldable, all.items[i]);
    return foldable;
}
