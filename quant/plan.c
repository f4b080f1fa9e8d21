#include "quant/plan.h"

#include "core/ops/op.h"
#include "quant/numeric.h"

/* The most products of the largest bytes that an int32 sum can hold. */
#define MAX_DEPTH (INT32_MAX / (ACTIVATION_MAX * WEIGHT_MAX))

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

size_t linear_weight_key(const node *linear)
{
    return 2 * (size_t)linear->inputs[LINEAR_WEIGHT]->id + linear_is_transposed(linear);
}

bool is_float_table(const node *embedding, int slot)
{
    const value *table = embedding->inputs[slot];
    return slot % 2 == 0 && table && table->type == QRT_F32;
}

/* ---- Choosing ---- */

static bool is_layer(const node *n)
{
    return n->op == OP_LINEAR || n->op == OP_EMBEDDING;
}

static bool is_quantized(const node *layer)
{
    if (layer->op == OP_LINEAR)
        return layer->input_quant[LINEAR_X] || layer->input_quant[LINEAR_WEIGHT];
    for (int slot = 0; slot < layer->input_count; slot++)
        if (is_float_table(layer, slot))
            return false;
    return true;
}

static qrt_status check_pattern(const graph *g, const layer_rule *rule, qrt_error *error)
{
    const char *example = "Linear";
    FOR_EACH_NODE (n, g) {
        if (!is_layer(n))
            continue;
        if (rule_matches(rule, n))
            return QRT_OK;
        example = n->name;
    }
    return FAIL(error, QRT_INVALID,
                "%s: the pattern \"%s\" matches no Linear or Embedding layer; it must match an op "
                "type or a whole name, such as \"%s\"",
                g->source, rule->pattern, example);
}

static const char *reason_to_keep_float(const node *layer, const quantize_options *options)
{
    if (settings_of(&options->rules, layer).approach == APPROACH_FLOAT)
        return "ignored";
    if (layer->op == OP_EMBEDDING)
        return NULL;
    if (linear_depth(layer) == 0 || linear_width(layer) == 0)
        return "it has no weights";
    return linear_depth(layer) > MAX_DEPTH ? "its sums could overflow int32" : NULL;
}

/* ---- Grouping ---- A union-find whose items are the values, then the weights by their keys. */

static size_t find_root(size_t *parents, size_t item)
{
    while (parents[item] != item) {
        parents[item] = parents[parents[item]];
        item = parents[item];
    }
    return item;
}

static size_t *join_inputs_to_weights(arena *a, const graph *g, node *const *linears, size_t count)
{
    size_t items = 3 * (size_t)g->value_ids;
    size_t *parents = ARENA_NEW(a, size_t, items);
    for (size_t item = 0; item < items; item++)
        parents[item] = item;
    for (size_t i = 0; i < count; i++) {
        size_t input = find_root(parents, linears[i]->inputs[LINEAR_X]->id);
        size_t weight = find_root(parents, g->value_ids + linear_weight_key(linears[i]));
        parents[weight] = input;
    }
    return parents;
}

static void group_linears(arena *a, const graph *g, node *const *linears, size_t count,
                          quantize_plan *plan)
{
    size_t *parents = join_inputs_to_weights(a, g, linears, count);
    linear_group **group_of_root = ARENA_NEW(a, linear_group *, g->value_ids);
    bool *read = ARENA_NEW(a, bool, g->value_ids);
    LIST_RESERVE(a, plan->groups, count);
    for (size_t i = 0; i < count; i++) {
        uint32_t input = linears[i]->inputs[LINEAR_X]->id;
        size_t root = find_root(parents, input);
        if (!group_of_root[root])
            group_of_root[root] = &plan->groups.items[plan->groups.count++];
        linear_group *group = group_of_root[root];
        LIST_PUSH(a, group->layers, linears[i]);
        if (!read[input])
            LIST_PUSH(a, group->readers, linears[i]);
        read[input] = true;
    }
}

static qrt_status nothing_to_quantize(const graph *g, const quantize_report *report, size_t layers,
                                      qrt_error *error)
{
    const char *cause = "it is quantized already";
    if (layers == 0)
        cause = "it has no linear layer with constant weights, and no embedding table";
    else if (report->kept_float.count > 0)
        cause = "every float layer is ignored or must stay in float";
    return FAIL(error, QRT_INVALID, "%s: nothing to quantize: %s", g->source, cause);
}

qrt_status plan_layers(arena *a, graph *g, const quantize_options *options, quantize_plan *plan,
                       quantize_report *report, qrt_error *error)
{
    for (size_t i = 0; i < options->rules.count; i++)
        if (options->rules.items[i].pattern)
            TRY(check_pattern(g, &options->rules.items[i], error));
    LIST(node *) linears = {0};
    size_t layers = 0;
    FOR_EACH_NODE (n, g) {
        layers += is_layer(n);
        if (!is_layer(n) || is_quantized(n))
            continue;
        layer_report row = {n->name, op_row_of(n->op)->name, reason_to_keep_float(n, options),
                            APPROACH_STATIC, NAN};
        if (row.reason) {
            LIST_PUSH(g->arena, report->kept_float, row);
            continue;
        }
        LIST_PUSH(g->arena, report->quantized, row);
        if (n->op == OP_LINEAR)
            LIST_PUSH(a, linears, n);
        else
            LIST_PUSH(a, plan->embeddings, n);
    }
    if (report->quantized.count == 0)
        return nothing_to_quantize(g, report, layers, error);
    group_linears(a, g, linears.items, linears.count, plan);
    return QRT_OK;
}
