#include "quant/plan.h"

#include "core/formats/sentence/pooling.h"

/* How many worst-case products of a uint8 and an int8 fit in an int32 sum. */
#define MAX_DEPTH (INT32_MAX / (ACTIVATION_MAX * WEIGHT_MAX))

enum { SMALL_TABLE_RATIO = 32 };

bool linear_is_transposed(const node *linear)
{
    return node_int(linear, "transposed", 0) != 0;
}

size_t linear_depth(const node *linear)
{
    return dim_fixed(linear->inputs[LINEAR_WEIGHT]->shape[linear_is_transposed(linear) ? 1 : 0]);
}

size_t linear_width(const node *linear)
{
    return dim_fixed(linear->inputs[LINEAR_WEIGHT]->shape[linear_is_transposed(linear) ? 0 : 1]);
}

size_t channels_of(const value *v)
{
    return (size_t)dim_fixed(v->shape[v->rank - 1]);
}

size_t filter_taps(const node *conv)
{
    const tensor weight = value_layout(conv->inputs[CONV_WEIGHT]);
    return (size_t)shape_count(weight.shape + 2, (size_t)weight.rank - 2);
}

size_t filter_groups(const node *conv)
{
    return (size_t)node_int(conv, "group", 1);
}

size_t filter_depth(const node *conv)
{
    return filter_taps(conv) * (size_t)dim_fixed(conv->inputs[CONV_WEIGHT]->shape[1]);
}

size_t linear_weight_key(const node *linear)
{
    return 2 * (size_t)linear->inputs[LINEAR_WEIGHT]->id + linear_is_transposed(linear);
}

bool is_float_table(const node *embedding, int slot)
{
    const value *table = embedding->inputs[slot];
    return slot % 2 == 0 && table && table->type == QRT_F32;
}

bool is_table_to_quantize(const node *embedding, int slot)
{
    if (!is_float_table(embedding, slot))
        return false;
    const value *table = embedding->inputs[slot];
    for (int other = 0; table->use_count == 1 && other < embedding->input_count; other += 2)
        if (value_fixed_count(embedding->inputs[other]) / SMALL_TABLE_RATIO >=
            value_fixed_count(table))
            return false;
    return true;
}

/* ---- Choosing ---- */

static bool is_quantized(const node *layer)
{
    if (layer->op == OP_CONV || layer->op == OP_RECURRENCE)
        return layer->input_quant[LINEAR_WEIGHT];
    if (layer->op == OP_LINEAR)
        return layer->input_quant[LINEAR_X] || layer->input_quant[LINEAR_WEIGHT];
    for (int slot = 0; slot < layer->input_count; slot++)
        if (is_table_to_quantize(layer, slot))
            return false;
    return true;
}

static qrt_status check_pattern(const graph *g, node_list nodes, const layer_rule *rule,
                                qrt_error *error)
{
    const char *example = "Linear";
    for (size_t i = 0; i < nodes.count; i++) {
        const node *n = nodes.items[i];
        if (!is_layer(n))
            continue;
        if (rule_matches(rule, n))
            return QRT_OK;
        example = n->name;
    }
    return FAIL(error, QRT_INVALID,
                "%s: the pattern \"%s\" matches no layer; it must match an op "
                "type or a whole name, such as \"%s\"",
                g->source, rule->pattern, example);
}

qrt_status check_patterns(const graph *g, const rule_list *rules, qrt_error *error)
{
    arena *scratch = arena_create(g->arena);
    const node_list nodes = nodes_with_bodies(scratch, g);
    qrt_status status = QRT_OK;
    for (size_t i = 0; i < rules->count && status == QRT_OK; i++)
        if (rules->items[i].pattern)
            status = check_pattern(g, nodes, &rules->items[i], error);
    arena_destroy(scratch);
    return status;
}

static const char *reason_against_filter(const node *conv)
{
    const value *weight = conv->inputs[CONV_WEIGHT], *bias = conv->inputs[CONV_BIAS];
    if (!weight->data || conv->outputs[0]->type != QRT_F32 || (bias && !bias->data))
        return "its weights are not FP32 constants";
    if (value_fixed_count(weight) == 0)
        return "it has no weights";
    return filter_depth(conv) > MAX_DEPTH / 2 ? "its sums could overflow int32" : NULL;
}

const char *reason_to_keep_float(const node *layer, const layer_settings *settings)
{
    if (settings->approach == APPROACH_FLOAT)
        return "ignored";
    if (is_pooling_node(layer))
        return "it is a Dense module after the pooling";
    if (layer->op == OP_EMBEDDING || layer->op == OP_RECURRENCE)
        return NULL;
    if (layer->op == OP_CONV)
        return reason_against_filter(layer);
    if (linear_depth(layer) == 0 || linear_width(layer) == 0)
        return "it has no weights";
    /* Subtracting a zero point can double a weight's magnitude. */
    const size_t max_depth = settings->asymmetric_weights ? MAX_DEPTH / 2 : MAX_DEPTH;
    return settings->approach != APPROACH_WEIGHTS && linear_depth(layer) > max_depth
               ? "its sums could overflow int32"
               : NULL;
}

static void find_tied_weights(arena *a, const graph *g, const quantize_plan *plan)
{
    bool *is_table = ARENA_NEW(a, bool, g->value_ids);
    for (size_t i = 0; i < plan->layers.count; i++) {
        const node *n = plan->layers.items[i].node;
        for (int slot = 0; n->op == OP_EMBEDDING && slot < n->input_count; slot++)
            if (is_float_table(n, slot) && !plan->layers.items[i].reason)
                is_table[n->inputs[slot]->id] = true;
    }
    for (size_t i = 0; i < plan->layers.count; i++) {
        const node *n = plan->layers.items[i].node;
        plan->layers.items[i].tied =
            n->op == OP_LINEAR && linear_is_transposed(n) && is_table[n->inputs[LINEAR_WEIGHT]->id];
    }
}

/* ---- Grouping: a union-find over the value ids, followed by the weight keys ---- */

static size_t find_root(size_t *parents, size_t item)
{
    while (parents[item] != item) {
        parents[item] = parents[parents[item]];
        item = parents[item];
    }
    return item;
}

static size_t *join_inputs_to_weights(arena *a, const graph *g, planned_layer *const *linears,
                                      size_t count)
{
    size_t items = 3 * (size_t)g->value_ids;
    size_t *parents = ARENA_NEW(a, size_t, items);
    for (size_t item = 0; item < items; item++)
        parents[item] = item;
    for (size_t i = 0; i < count; i++) {
        size_t input = find_root(parents, linears[i]->node->inputs[LINEAR_X]->id);
        size_t weight = find_root(parents, g->value_ids + linear_weight_key(linears[i]->node));
        parents[weight] = input;
    }
    return parents;
}

static void group_linears(arena *a, const graph *g, planned_layer *const *linears, size_t count,
                          quantize_plan *plan)
{
    size_t *parents = join_inputs_to_weights(a, g, linears, count);
    linear_group **group_of_root = ARENA_NEW(a, linear_group *, g->value_ids);
    bool *read = ARENA_NEW(a, bool, g->value_ids);
    LIST_RESERVE(a, plan->groups, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t input = linears[i]->node->inputs[LINEAR_X]->id;
        size_t root = find_root(parents, input);
        if (!group_of_root[root])
            group_of_root[root] = &plan->groups.items[plan->groups.count++];
        linear_group *group = group_of_root[root];
        LIST_PUSH(a, group->layers, linears[i]);
        if (!read[input])
            LIST_PUSH(a, group->readers, linears[i]->node);
        read[input] = true;
    }
}

bool plan_layers(arena *a, const graph *g, const rule_list *rules, quantize_plan *plan)
{
    size_t chosen = 0;
    const bool *before_logarithm = nodes_before_logarithms(a, g);
    const char *const *from_signals = reasons_from_signals(a, g);
    FOR_EACH_NODE (n, g) {
        if (!is_layer(n) || is_quantized(n))
            continue;
        const layer_settings settings = settings_of(rules, n);
        const char *reason = reason_to_keep_float(n, &settings);
        if (!reason && before_logarithm[n->id] && settings.approach == APPROACH_AUTO)
            reason = "its result goes into a logarithm";
        if (!reason && settings.approach == APPROACH_AUTO)
            reason = from_signals[n->id];
        LIST_PUSH(a, plan->layers, (planned_layer){n, .reason = reason});
        chosen += !reason;
    }
    if (chosen == 0)
        return false;
    find_tied_weights(a, g, plan);
    LIST(planned_layer *) linears = {0};
    for (size_t i = 0; i < plan->layers.count; i++)
        if (!plan->layers.items[i].reason && plan->layers.items[i].node->op == OP_LINEAR)
            LIST_PUSH(a, linears, &plan->layers.items[i]);
    group_linears(a, g, linears.items, linears.count, plan);
    return true;
}
