#include "cli/common_options.h"
#include "cli/fusions.h"
#include "cli/print.h"
#include "cli/thresholds.h"
#include "core/formats/model.h"
#include "core/ops/op.h"
#include "core/passes/layers.h"
#include "core/passes/passes.h"

static const option thresholds_option = {
    .name = "--thresholds",
    .kind = OPTION_SWITCH,
    .help = "List the range of each quantized layer's input, output and weights."};

static const char *layer_precision(const node *n)
{
    if (n->op != OP_EMBEDDING && n->input_quant[0] && n->input_quant[1])
        return "int8";
    for (int slot = 0; slot < n->input_count; slot++)
        if (n->input_quant[slot])
            return n->op == OP_EMBEDDING ? "int8" : "mixed";
    return "fp32";
}

static void count_ops(const graph *g, size_t counts[OP_COUNT])
{
    FOR_EACH_NODE (n, g)
        counts[n->op]++;
}

/* A fixed extent is a number, and any other its name or formula. */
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

static void print_as_json(arena *a, const model *m, bool thresholds)
{
    const graph *g = m->graph;
    json_t *result = json_keep(a, json_object());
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
    size_t counts[OP_COUNT] = {0};
    count_ops(g, counts);
    for (op_id op = 0; op < OP_COUNT; op++)
        if (counts[op])
            put(ops, op_row_of(op)->name, count_json(counts[op]));
    FOR_EACH_NODE (n, g) {
        if (!is_layer(n))
            continue;
        json_t *layer = append(layers, json_object());
        put(layer, "node", text_json(a, n->name));
        put(layer, "op", json_string(op_row_of(n->op)->name));
        put(layer, "precision", json_string(layer_precision(n)));
    }
    describe_fusions(a, g, true, result);
    if (thresholds)
        describe_thresholds(a, g, put(result, "thresholds", json_array()));
    print_json(result);
}

static void add_value(table *t, const char *role, const char *name, const value *v)
{
    TABLE_ROW(t, role, name, type_name(v->type),
              arena_printf(t->arena, "%s", dims_text(v->shape, v->rank).text));
}

static void print_signature(arena *a, const graph *g)
{
    table t = {.arena = a, .layout = "llll"};
    for (size_t i = 0; i < g->inputs.count; i++)
        add_value(&t, "Input", g->inputs.items[i]->name, g->inputs.items[i]);
    for (size_t i = 0; i < g->outputs.count; i++)
        add_value(&t, "Output", g->outputs.items[i].name, g->outputs.items[i].value);
    table_print(&t);
}

static void print_ops(arena *a, const graph *g)
{
    size_t counts[OP_COUNT] = {0};
    count_ops(g, counts);
    table ops = {.arena = a, .layout = "lr"};
    TABLE_ROW(&ops, "Op", "Count");
    for (op_id op = 0; op < OP_COUNT; op++)
        if (counts[op])
            TABLE_ROW(&ops, op_row_of(op)->name, arena_printf(a, "%zu", counts[op]));
    putchar('\n');
    table_print(&ops);
}

static void print_layers(arena *a, const graph *g)
{
    table layers = {.arena = a, .layout = "lll"};
    TABLE_ROW(&layers, "Layer", "Op", "Precision");
    FOR_EACH_NODE (n, g)
        if (is_layer(n))
            TABLE_ROW(&layers, n->name, op_row_of(n->op)->name, layer_precision(n));
    putchar('\n');
    table_print(&layers);
}

static void print_as_text(arena *a, const model *m, bool thresholds)
{
    print_signature(a, m->graph);
    if (m->unsupported.count == 0) {
        print_ops(a, m->graph);
        putchar('\n');
        print_fusions(a, m->graph, true);
        if (thresholds)
            print_thresholds(a, m->graph);
        else
            print_layers(a, m->graph);
        return;
    }
    puts("\nUnsupported ops, so qrt cannot run this model:");
    for (size_t i = 0; i < m->unsupported.count; i++)
        printf("  %s\n", m->unsupported.items[i]);
}

static qrt_status run(arena *a, const arguments *args, qrt_error *error)
{
    model m = {0};
    const qrt_status status = model_read(a, option_text(args, &model_operand), &m, error);
    if (status == QRT_OK)
        TRY(graph_optimize(m.graph, error));
    else if (m.unsupported.count == 0)
        return status;
    const bool thresholds = option_on(args, &thresholds_option);
    if (wants_json(args))
        print_as_json(a, &m, thresholds);
    else
        print_as_text(a, &m, thresholds);
    return QRT_OK;
}

static qrt_status check(const arguments *args, qrt_error *error)
{
    return require_option(args, &model_operand, error);
}

static const option_group own_group = {"Inspection", OPTIONS(&thresholds_option)};

const command inspect_command = {
    .name = "inspect",
    .summary = "Show a model's inputs, outputs, fused ops and precisions",
    .usage = "inspect MODEL",
    .operand = &model_operand,
    .groups = GROUPS(&own_group, &general_group),
    .check = check,
    .run = run,
};
