#include "cli/thresholds.h"

#include "cli/print.h"
#include "core/ops/op.h"
#include "core/passes/layers.h"
#include "quant/thresholds.h"

#include <stdio.h>

enum { INPUT, OUTPUT, WEIGHT, ROLES };

typedef struct layer_ranges {
    bool known[ROLES];
    interval ranges[ROLES];
    const char *approach;
    bool smoothed;
} layer_ranges;

static layer_ranges ranges_of(const json_t *outputs, const node *layer)
{
    layer_ranges r = {0};
    r.known[INPUT] = input_threshold(layer, &r.ranges[INPUT]);
    r.known[OUTPUT] = output_threshold(outputs, layer, &r.ranges[OUTPUT]);
    r.known[WEIGHT] = weight_threshold(layer, &r.ranges[WEIGHT]);
    const qrt_quant *input = layer->op == OP_EMBEDDING ? NULL : layer->input_quant[0];
    r.approach = approach_names[layer_approach(layer)];
    r.smoothed = input && input->pre_scale;
    return r;
}

void describe_thresholds(arena *a, const graph *g, json_t *rows)
{
    static const char *const roles[ROLES] = {"input", "output", "weight"};
    const json_t *outputs = output_thresholds(a, g);
    FOR_EACH_NODE (n, g) {
        if (!is_layer(n))
            continue;
        const layer_ranges r = ranges_of(outputs, n);
        json_t *row = append(rows, json_object());
        put(row, "node", text_json(a, n->name));
        put(row, "op", json_string(op_row_of(n->op)->name));
        put(row, "approach", json_string(r.approach));
        put(row, "smoothed", json_boolean(r.smoothed));
        for (size_t role = 0; role < ROLES; role++) {
            put(row, roles[role],
                number_json(r.known[role] ? interval_magnitude(r.ranges[role]) : NAN));
            json_t *pair = put(row, arena_printf(a, "%s_range", roles[role]),
                               r.known[role] ? json_array() : json_null());
            if (r.known[role]) {
                append(pair, number_json(r.ranges[role].low));
                append(pair, number_json(r.ranges[role].high));
            }
        }
    }
}

static const char *range_text(arena *a, const layer_ranges *r, size_t role)
{
    if (!r->known[role])
        return "-";
    return arena_printf(a, "%.4g to %.4g", r->ranges[role].low, r->ranges[role].high);
}

void print_thresholds(arena *a, const graph *g)
{
    const json_t *outputs = output_thresholds(a, g);
    table t = {.arena = a, .layout = "llrrr"};
    TABLE_ROW(&t, "Layer", "Approach", "Input", "Output", "Weight");
    FOR_EACH_NODE (n, g) {
        if (!is_layer(n))
            continue;
        const layer_ranges r = ranges_of(outputs, n);
        TABLE_ROW(&t, n->name, arena_printf(a, "%s%s", r.approach, r.smoothed ? ", smoothed" : ""),
                  range_text(a, &r, INPUT), range_text(a, &r, OUTPUT), range_text(a, &r, WEIGHT));
    }
    putchar('\n');
    table_print(&t);
}
