#include "jobs/inspect.h"
#include "cli/command.h"
#include "cli/print.h"

static void add_values(table *t, const char *role, const json_t *values)
{
    size_t i, axis;
    const json_t *v, *extent;
    json_array_foreach (values, i, v) {
        const char *shape = "";
        json_array_foreach (json_object_get(v, "shape"), axis, extent)
            shape = arena_printf(t->arena, "%s%s%s", shape, axis ? "," : "",
                                 json_is_string(extent)
                                     ? json_string_value(extent)
                                     : arena_printf(t->arena, "%lld", json_integer_value(extent)));
        TABLE_ROW(t, role, text_at(v, "name"), text_at(v, "type"),
                  json_object_get(v, "any_rank") ? "any" : arena_printf(t->arena, "[%s]", shape));
    }
}

static void print_ops(arena *a, json_t *counts)
{
    table t = {.arena = a, .layout = "lr"};
    TABLE_ROW(&t, "Op", "Count");
    const char *op;
    const json_t *count;
    json_object_foreach (counts, op, count)
        TABLE_ROW(&t, op, arena_printf(a, "%lld", json_integer_value(count)));
    table_print(&t);
}

static void print_layers(arena *a, const json_t *layers)
{
    table t = {.arena = a, .layout = "lll"};
    TABLE_ROW(&t, "Layer", "Op", "Precision");
    size_t i;
    const json_t *layer;
    json_array_foreach (layers, i, layer)
        TABLE_ROW(&t, text_at(layer, "node"), text_at(layer, "op"), text_at(layer, "precision"));
    table_print(&t);
}

static const char *range_text(arena *a, const json_t *layer, const char *key)
{
    const json_t *range = json_object_get(layer, key);
    if (json_is_null(range))
        return "-";
    return arena_printf(a, "%.4g to %.4g", json_number_value(json_array_get(range, 0)),
                        json_number_value(json_array_get(range, 1)));
}

static void print_thresholds(arena *a, const json_t *layers)
{
    table t = {.arena = a, .layout = "llrrr"};
    TABLE_ROW(&t, "Layer", "Approach", "Input", "Output", "Weight");
    size_t i;
    const json_t *layer;
    json_array_foreach (layers, i, layer)
        TABLE_ROW(
            &t, text_at(layer, "node"),
            arena_printf(a, "%s%s", text_at(layer, "approach"),
                         json_is_true(json_object_get(layer, "smoothed")) ? ", smoothed" : ""),
            range_text(a, layer, "input_range"), range_text(a, layer, "output_range"),
            range_text(a, layer, "weight_range"));
    table_print(&t);
}

static void print_as_text(arena *a, json_t *report)
{
    table signature = {.arena = a, .layout = "llll"};
    add_values(&signature, "Input", json_object_get(report, "inputs"));
    add_values(&signature, "Optional", json_object_get(report, "optional_inputs"));
    add_values(&signature, "Output", json_object_get(report, "outputs"));
    table_print(&signature);
    putchar('\n');
    const json_t *unsupported = json_object_get(report, "unsupported");
    if (json_array_size(unsupported) > 0) {
        puts("Unsupported ops, so qrt cannot run this model:");
        for (size_t i = 0; i < json_array_size(unsupported); i++)
            printf("  %s\n", json_string_value(json_array_get(unsupported, i)));
        return;
    }
    print_ops(a, json_object_get(report, "ops"));
    putchar('\n');
    print_fusions(a, report);
    putchar('\n');
    if (json_object_get(report, "thresholds"))
        print_thresholds(a, json_object_get(report, "thresholds"));
    else
        print_layers(a, json_object_get(report, "layers"));
}

static qrt_status run(arena *a, const arguments *args, qrt_error *error)
{
    json_t *report;
    TRY(inspect_run(a, args, &report, error));
    if (wants_json(args))
        print_json(report);
    else
        print_as_text(a, report);
    return QRT_OK;
}

const command inspect_command = {
    .name = "inspect",
    .summary = "Show a model's inputs, outputs, fused ops and precisions",
    .usage = "inspect MODEL",
    .operand = &model_operand,
    .groups = GROUPS(&inspect_group, &general_group),
    .required = OPTIONS(&model_operand),
    .run = run,
};
