/* The fusions that were made or narrowly missed, for the reports of `inspect` and `optimize`. */
#include "jobs/report/parts.h"

#include "core/ops/op.h"
#include "core/passes/layers.h"
#include "core/passes/passes.h"

#include <stdio.h>

/* A GELU counts both as a node and as the fused activation of a matrix product or Conv. */
static void count_fused(arena *a, const graph *g, size_t counts[OP_COUNT])
{
    const node_list nodes = nodes_with_bodies(a, g);
    for (size_t i = 0; i < nodes.count; i++) {
        const node *n = nodes.items[i];
        counts[n->op] += n->op == OP_LAYER_NORM || n->op == OP_RMS_NORM || n->op == OP_GELU ||
                         n->op == OP_EMBEDDING ||
                         (op_is_product(n->op) && op_has(n->op, TRAIT_OWN));
        counts[OP_GELU] += strncmp(node_text(n, "activation", ""), "gelu", strlen("gelu")) == 0;
    }
}

void describe_fusions(arena *a, const graph *g, bool with_near_misses, json_t *result)
{
    size_t counts[OP_COUNT] = {0};
    count_fused(a, g, counts);
    json_t *fused = put(result, "fused", json_object());
    for (op_id op = 0; op < OP_COUNT; op++)
        if (counts[op])
            put(fused, op_row_of(op)->name, count_json(counts[op]));
    json_t *misses = put(result, "not_fused", json_array());
    const node_list nodes = nodes_with_bodies(a, g);
    for (size_t i = 0; i < nodes.count; i++) {
        const node *n = nodes.items[i];
        const near_miss miss = near_miss_at(n);
        if (!miss.reason || !with_near_misses)
            continue;
        json_t *entry = append(misses, json_object());
        put(entry, "node", text_json(a, n->name));
        put(entry, "op", json_string(op_row_of(n->op)->name));
        put(entry, "as", json_string(op_row_of(miss.as)->name));
        put(entry, "reason", json_string(miss.reason));
    }
}
