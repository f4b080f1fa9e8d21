#include "quant/shadow_layers.h"

#include "core/ops/builder.h"
#include "core/ops/nn/recurrent.h"
#include "core/passes/layers.h"
#include "core/passes/qdq/annotations.h"
#include "quant/conv/factor_record.h"
#include "quant/conv/pointwise.h"
#include "quant/linear/tied.h"

static node_list layers_of(arena *a, const graph *g)
{
    node_list layers = {0};
    FOR_EACH_NODE (n, g)
        if (is_layer(n))
            LIST_PUSH(a, layers, n);
    return layers;
}

/* ---- Pairing ---- */

static bool same_tables(const node *left, const node *right)
{
    if (left->input_count != right->input_count)
        return false;
    for (int slot = 0; slot < left->input_count; slot += 2)
        for (int axis = 0; axis < 2; axis++)
            if (dim_fixed(left->inputs[slot]->shape[axis]) !=
                dim_fixed(right->inputs[slot]->shape[axis]))
                return false;
    return true;
}

static bool same_filters(const node *left, const node *right)
{
    const tensor ours = value_layout(left->inputs[CONV_WEIGHT]);
    const tensor theirs = value_layout(right->inputs[CONV_WEIGHT]);
    return ours.rank == theirs.rank &&
           memcmp(ours.shape, theirs.shape, (size_t)ours.rank * sizeof *ours.shape) == 0;
}

static bool fits(const node *left, const node *right)
{
    if (left->op == OP_CONV && right->op == OP_LINEAR)
        return can_be_linear(left) && filter_depth(left) == linear_depth(right) &&
               dim_is(left->inputs[CONV_WEIGHT]->shape[0], (int64_t)linear_width(right));
    if (left->op != right->op)
        return false;
    if (left->op == OP_EMBEDDING)
        return same_tables(left, right);
    if (left->op == OP_CONV || left->op == OP_RECURRENCE)
        return same_filters(left, right);
    return linear_depth(left) == linear_depth(right) && linear_width(left) == linear_width(right);
}

/* Takes the paired nodes out of `theirs`, leaving NULL. */
static void pair_by_name(arena *a, node_list ours, node_list theirs, const node **partners)
{
    map by_name = {0};
    for (size_t i = 0; i < theirs.count; i++) {
        node **n = &theirs.items[i];
        map_put(a, &by_name, (*n)->name, strlen((*n)->name), n);
    }
    for (size_t i = 0; i < ours.count; i++) {
        const node *layer = ours.items[i];
        node **named = map_get(&by_name, layer->name, strlen(layer->name));
        if (named && *named && fits(layer, *named)) {
            partners[i] = *named;
            *named = NULL;
        }
    }
}

/* Other tools rename layers, but keep their order. */
static void pair_the_rest(arena *a, node_list ours, node_list theirs, const node **partners)
{
    if (ours.count != theirs.count)
        return;
    const node **completed = arena_copy(a, partners, ours.count * sizeof *partners);
    for (size_t i = 0, next = 0; i < ours.count; i++) {
        if (partners[i])
            continue;
        while (!theirs.items[next])
            next++;
        completed[i] = theirs.items[next++];
        if (!fits(ours.items[i], completed[i]))
            return;
    }
    memcpy(partners, completed, ours.count * sizeof *partners);
}

/* ---- Building the shadows ---- */

static bool holds_weights(const node *layer, int slot)
{
    return layer->op != OP_EMBEDDING ? slot == LINEAR_WEIGHT || slot == LINEAR_BIAS : slot % 2 == 0;
}

/* The original's window and epilogue attributes, and optionally the partner's sum quantization. */
static const attribute *conv_attributes(arena *a, const node *layer, const node *partner,
                                        bool quantizes_sums)
{
    LIST(attribute) chosen = {0};
    for (int theirs = 0; theirs <= quantizes_sums; theirs++) {
        const node *n = theirs ? partner : layer;
        for (size_t i = 0; i < n->attributes.count; i++)
            if ((strstr(n->attributes.items[i].name, "sum_") != NULL) == theirs)
                LIST_PUSH(a, chosen, n->attributes.items[i]);
    }
    LIST_PUSH(a, chosen, (attribute){0});
    return chosen.items;
}

static float *divided_by(arena *a, const float *numbers, const float *factors, size_t count)
{
    float *quotients = arena_copy(a, numbers, count * sizeof *numbers);
    for (size_t i = 0; i < count; i++)
        quotients[i] /= factors[i] != 0 ? factors[i] : 1;
    return quotients;
}

/* Undoes a Conv's folded channel factors, so that its tensors match the original's. Its residual
 * and sums are then left unquantized, since they would need a scale for each channel. */
static void unfold(graph *g, layer_factors folded, value **inputs, const qrt_quant **quants)
{
    if (folded.input && quants[CONV_X]) {
        qrt_quant *x = arena_copy(g->arena, quants[CONV_X], sizeof *x);
        x->pre_scale = folded.input;
        quants[CONV_X] = x;
    }
    if (!folded.output)
        return;
    const size_t outputs = (size_t)dim_fixed(inputs[CONV_WEIGHT]->shape[0]);
    qrt_quant *weight = arena_copy(g->arena, quants[CONV_WEIGHT], sizeof *weight);
    weight->scales = divided_by(g->arena, weight->scales, folded.output, outputs);
    quants[CONV_WEIGHT] = weight;
    quants[CONV_RESIDUAL] = NULL;
    tensor bias = value_layout(inputs[CONV_BIAS]);
    bias.data = divided_by(g->arena, bias.data, folded.output, outputs);
    inputs[CONV_BIAS] = graph_constant(g, inputs[CONV_BIAS]->name, &bias);
}

/* The partner's pre-scale may have absorbed a Mul that the original has before the layer. The
 * shadow reads that Mul's output, so those factors are divided out of its pre-scale. */
static void leave_out_own_factors(arena *a, const node *layer, const node *partner,
                                  const qrt_quant **quants)
{
    const node *scaling = channel_scaling_of(layer->inputs[CONV_X]);
    if (!scaling || !quants[CONV_X] || !quants[CONV_X]->pre_scale ||
        channel_scaling_of(partner->inputs[CONV_X]))
        return;
    const tensor factors = constant_tensor(a, scaling->inputs[1]);
    qrt_quant *x = arena_copy(a, quants[CONV_X], sizeof *x);
    x->pre_scale = divided_by(a, x->pre_scale, factors.data, (size_t)tensor_count(&factors));
    quants[CONV_X] = x;
}

/* The shadow keeps the original's activation and residual, and its bias if the partner has none:
 * another tool's file may apply those outside the layer. */
static const node *add_shadow_layer(graph *g, const node *layer, const node *partner,
                                    const json_t *record, qrt_error *error)
{
    value **inputs = arena_copy(g->arena, layer->inputs, layer->input_count * sizeof *inputs);
    for (int slot = 0; slot < layer->input_count; slot++) {
        const value *theirs = partner->inputs[slot];
        if (!holds_weights(layer, slot) || !theirs || !theirs->data)
            continue;
        const tensor content = value_layout(theirs);
        inputs[slot] = graph_constant(g, theirs->name, &content);
    }
    const char *activation = node_text(layer, "activation", "none");
    const attribute *linear = ATTRS(ATTR_INT("transposed", node_int(partner, "transposed", 0)),
                                    ATTR_TEXT("activation", activation));
    const attribute *recurrence =
        ATTRS(ATTR_TEXT("cell", node_text(layer, "cell", "")),
              ATTR_INT("layout", node_int(layer, "layout", 0)),
              ATTR_INT("relaxed", partner->op == OP_RECURRENCE && recurrence_is_int8(partner)));
    builder b = {.graph = g, .before = layer->next, .name = partner->name, .error = error};
    const attribute *attributes = partner->op == OP_LINEAR ? linear : NULL;
    const qrt_quant **quants =
        arena_copy(g->arena, partner->input_quant, layer->input_count * sizeof *quants);
    if (layer->op == OP_CONV)
        leave_out_own_factors(g->arena, layer, partner, quants);
    if (partner->op == OP_CONV) {
        const layer_factors folded = factors_of_layer(g->arena, record, partner);
        attributes = conv_attributes(g->arena, layer, partner, !folded.output);
        unfold(g, folded, inputs, quants);
    }
    if (layer->op == OP_RECURRENCE)
        attributes = cell_attributes(g->arena, layer, recurrence);
    return build_node(&b, partner->op, attributes, inputs, layer->input_count, quants,
                      layer->output_count);
}

/* The output of `n`, times `factors` unless that is NULL. `factors` may belong to another graph. */
static value *result_times(graph *g, const node *n, const value *factors)
{
    if (!factors)
        return n->outputs[0];
    const tensor content = value_layout(factors);
    builder b = {.graph = g, .before = n->next, .name = n->name};
    return BUILD(&b, OP_MUL, n->outputs[0], graph_constant(g, factors->name, &content));
}

/* The Mul after a smoothed table counts as part of its layer. A Mul after a float table belongs to
 * the model itself, and such a table is never smoothed. */
static shadow_pair pair_up(graph *g, const node *layer, const node *shadow, const node *partner)
{
    if (layer->op != OP_EMBEDDING || (is_float_table(layer, 0) && factors_after_lookup(layer)))
        return (shadow_pair){layer, shadow, layer->outputs[0], shadow->outputs[0]};
    value *expected = result_times(g, layer, factors_after_lookup(layer));
    return (shadow_pair){layer, shadow, expected,
                         result_times(g, shadow, factors_after_lookup(partner))};
}

qrt_status add_shadow_layers(graph *g, const graph *changed, shadow_list *shadows, qrt_error *error)
{
    arena *a = g->arena;
    const node_list ours = layers_of(a, g);
    const node_list theirs = layers_of(a, changed);
    const node **partners = ARENA_NEW(a, const node *, ours.count);
    pair_by_name(a, ours, theirs, partners);
    pair_the_rest(a, ours, theirs, partners);
    const json_t *record = read_factor_record(a, changed);
    *shadows = (shadow_list){0};
    for (size_t i = 0; i < ours.count; i++) {
        if (!partners[i]) {
            shadows->unpaired++;
            continue;
        }
        const node *shadow = add_shadow_layer(g, ours.items[i], partners[i], record, error);
        if (!shadow)
            return FAIL_AT(error, QRT_INVALID, "%s", changed->source);
        LIST_PUSH(a, shadows->pairs, pair_up(g, ours.items[i], shadow, partners[i]));
    }
    return QRT_OK;
}
