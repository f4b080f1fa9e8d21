#include "quant/conv/folding.h"

#include "core/ops/math/quantize.h"

typedef struct finder {
    arena *arena;
    const conv_statistics *images;
    const layer_settings *const *fixed;
} finder;

layer_settings ranging_settings(const layer_settings *settings)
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

/* Whether the epilogue commutes with a positive factor. An upper bound does not, but the caller can
 * leave that to the saturation of the readers' bytes. What the file has rounded stays as it is. */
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

static bool agrees(image_family *family, const layer_settings *settings)
{
    family->settings = family->settings ? family->settings : settings;
    const layer_settings known = ranging_settings(family->settings);
    const layer_settings own = ranging_settings(settings);
    return same_settings(&known, &own);
}

/* A reader of floats needs the factors undone, in a pass of its own. That is cheap after a pool,
 * and worth it where a residual could not stay in bytes otherwise. */
static bool can_fold(const finder *f, image_family *family)
{
    bool adds = false, is_read = false, needs_extra_pass = false;
    for (size_t i = 0; i < family->members.count; i++) {
        const value *v = family->members.items[i];
        const node *maker = v->producer;
        const bool pooled = is_float_pool(maker);
        if (!pooled && !(maker && f->fixed[maker->id] && can_scale_results(f, maker) &&
                         agrees(family, f->fixed[maker->id])))
            return false;
        FOR_EACH_USE (u, v) {
            if (f->fixed[u->node->id] && !agrees(family, f->fixed[u->node->id]))
                return false;
            is_read |= reads_folded(u, f->fixed);
        }
        adds |= !pooled && maker->inputs[CONV_RESIDUAL];
        needs_extra_pass |= !pooled && has_float_readers(f, v);
    }
    return is_read && (adds || !needs_extra_pass);
}

static void add_member(const finder *f, image_family *family, const value *v)
{
    LIST_PUSH(f->arena, family->members, v);
    const image *own = f->images->of_value[v->id];
    const node *maker = v->producer;
    const bool adds = maker && f->fixed[maker->id] && maker->inputs[CONV_RESIDUAL];
    if (adds && !feeds_fixed_conv(v, f->fixed))
        return;
    if (own && own->statistics->rows > 0)
        LIST_PUSH(f->arena, family->images, own);
    if (adds)
        LIST_PUSH(f->arena, family->images, f->images->sums_of[maker->id]);
}

family_list foldable_families(arena *a, const graph *g, const conv_statistics *images,
                              const layer_settings *const *fixed)
{
    const finder f = {a, images, fixed};
    family_list all = {0};
    size_t *family_of = ARENA_NEW(a, size_t, g->value_ids); /* counted from 1 */
    FOR_EACH_NODE (n, g) {
        if (!fixed[n->id] && !is_float_pool(n))
            continue;
        const value *joined = n->inputs[fixed[n->id] ? CONV_RESIDUAL : 0];
        const value *first = joined ? joined : n->outputs[0];
        if (!family_of[first->id]) {
            LIST_PUSH(a, all, (image_family){0});
            family_of[first->id] = all.count;
            add_member(&f, &all.items[all.count - 1], first);
        }
        family_of[n->outputs[0]->id] = family_of[first->id];
        if (joined)
            add_member(&f, &all.items[family_of[first->id] - 1], n->outputs[0]);
    }
    family_list foldable = {0};
    for (size_t i = 0; i < all.count; i++)
        if (can_fold(&f, &all.items[i]))
            LIST_PUSH(a, foldable, all.items[i]);
    return foldable;
}
