#include "jobs/inspect.h"

#include "core/ops/op.h"
#include "core/passes/layers.h"
#include "jobs/options/task.h"
#include "jobs/report/parts.h"
#include "quant/compare.h"
#include "quant/thresholds.h"

#include <math.h>

static const option thresholds_option = {
    .name = "thresholds",
    .kind = OPTION_SWITCH,
    .help = "List the range of each quantized layer's input, output and weights."};

const option_group inspect_group = {"Inspection", .options = OPTIONS(&thresholds_option)};

static const char *layer_precision(const node *n)
{
    if (n->op != OP_EMBEDDING && n->input_quant[0] && n->input_quant[1])
        return "int8";
    if (n->op == OP_RECURRENCE && layer_approach(n) == APPROACH_DYNAMIC)
        return "int8";
    for (int slot = 0; slot < n->input_count; slot++)
        if (n->input_quant[slot])
            return n->op == OP_EMBEDDING ? "int8" : "mixed";
    return "fp32";
}

/* `range` is NULL where the layer has none. */
static void put_range(arena *a, json_t *row, const char *role, const interval *range)
{
    put(row, role, number_json(range ? interval_magnitude(*range) : NAN));
    json_t *pair = put(row, arena_printf(a, "%s_range", role), range ? json_array() : json_null());
    if (range) {
        append(pair, number_json(range->low));
        append(pair, number_json(range->high));
    }
}

static json_t *add_layer(arena *a, const node *layer, json_t *rows)
{
    json_t *row = append(rows, json_object());
    put(row, "node", text_json(a, layer->name));
    put(row, "op", json_string(op_row_of(layer->op)->name));
    return row;
}

static void describe_thresholds(arena *a, const graph *g, json_t *rows)
{
    const json_t *outputs = output_thresholds(a, g);
    const node_list nodes = nodes_with_bodies(a, g);
    for (size_t i = 0; i < nodes.count; i++) {
        const node *n = nodes.items[i];
        if (!is_layer(n))
            continue;
        const qrt_quant *input = n->op == OP_EMBEDDING ? NULL : n->input_quant[0];
        json_t *row = add_layer(a, n, rows);
        put(row, "approach", json_string(approach_names[layer_approach(n)]));
        put(row, "smoothed", json_boolean(input && input->pre_scale));
        interval range;
        put_range(a, row, "input", input_threshold(n, &range) ? &range : NULL);
        put_range(a, row, "output", output_threshold(outputs, n, &range) ? &range : NULL);
        put_range(a, row, "weight", weight_threshold(n, &range) ? &range : NULL);
    }
}

/* A fixed dimension is given as a number, and a symbolic one as its name or formula. */
static void describe_value(arena *a, const char *name, const value *v, json_t *entry)
{
    put(entry, "name", text_json(a, name));
    put(entry, "type", json_string(type_name(v->type)));
    json_t *shape = put(entry, "shape", json_array());
    for (int axis = 0; axis < v->rank; axis++) {
        const dim *d = dim_resolve(v->shape[axis]);
        append(shape, dim_fixed(d) >= 0 ? json_integer(d->value) : text_json(a, dim_text(d).text));
    }
}

static void describe_loose_inputs(arena *a, const model *m, json_t *inputs, json_t *optional)
{
    const model_origin *o = &m->origin;
    for (size_t i = 0; i < m->graph->inputs.count; i++)
        if (origin_lacks_rank(o, m->graph->inputs.items[i]->name))
            put(json_array_get(inputs, i), "any_rank", json_true());
    for (size_t i = 0; o->path && i < o->defaults.count; i++)
        describe_value(a, o->defaults.items[i].name,
                       graph_constant(m->graph, "", &o->defaults.items[i].tensor),
                       append(optional, json_object()));
}

static json_t *describe(arena *a, const model *m, bool thresholds)
{
    const graph *g = m->graph;
    json_t *result = json_keep(a, json_object());
    json_t *files = put(result, "files", json_array());
    for (size_t i = 0; i < m->files.count; i++)
        append(files, text_json(a, m->files.items[i]));
    json_t *inputs = put(result, "inputs", json_array());
    json_t *outputs = put(result, "outputs", json_array());
    json_t *unsupported = put(result, "unsupported", json_array());
    json_t *ops = put(result, "ops", json_object());
    json_t *layers = put(result, "layers", json_array());
    for (size_t i = 0; i < m->unsupported.count; i++)
        append(unsupported, text_json(a, m->unsupported.items[i]));
    for (size_t i = 0; i < g->inputs.count; i++)
        describe_value(a, g->inputs.items[i]->name, g->inputs.items[i],
                       append(inputs, json_object()));
    for (size_t i = 0; i < g->outputs.count; i++)
        describe_value(a, g->outputs.items[i].name, g->outputs.items[i].value,
                       append(outputs, json_object()));
    describe_loose_inputs(a, m, inputs, put(result, "optional_inputs", json_array()));
    size_t counts[OP_COUNT] = {0};
    const node_list nodes = nodes_with_bodies(a, g);
    for (size_t i = 0; i < nodes.count; i++) {
        const node *n = nodes.items[i];
        counts[n->op]++;
        if (is_layer(n))
            put(add_layer(a, n, layers), "precision", json_string(layer_precision(n)));
    }
    for (op_id op = 0; op < OP_COUNT; op++)
        if (counts[op])
            put(ops, op_row_of(op)->name, count_json(counts[op]));
    describe_fusions(a, g, true, result);
    if (thresholds)
        describe_thresholds(a, g, put(result, "thresholds", json_array()));
    return result;
}

qrt_status inspect_run(arena *a, const arguments *args, json_t **report, qrt_error *error)
{
    model m = {0};
    const qrt_status status = model_read(a, option_text(args, &model_operand), &m, error);
    if (status == QRT_OK)
        TRY(graph_optimize(m.graph, error));
    else if (m.unsupported.count == 0)
        return status;
    *report = describe(a, &m, option_on(args, &thresholds_option));
    return QRT_OK;
}
