#include "core/passes/layers.h"

#include "core/base/map.h"
#include "core/ops/op.h"

typedef struct claim {
    const node *owner;
    size_t last_suffix;
} claim;

static claim *claim_name(arena *a, map *claims, const node *layer)
{
    claim *c = map_get(claims, layer->name, strlen(layer->name));
    if (!c) {
        c = arena_copy(a, &(claim){layer, 1}, sizeof *c);
        map_put(a, claims, layer->name, strlen(layer->name), c);
    }
    return c;
}

node_list nodes_with_bodies(arena *a, const graph *g)
{
    const graph_list graphs = graph_with_bodies(a, g);
    node_list nodes = {0};
    for (size_t i = 0; i < graphs.count; i++)
        FOR_EACH_NODE (n, graphs.items[i])
            LIST_PUSH(a, nodes, n);
    return nodes;
}

/* All existing names are claimed before any suffix is added, so a unique name never changes. */
void name_layers(graph *g)
{
    arena *scratch = arena_create(g->arena);
    const node_list nodes = nodes_with_bodies(scratch, g);
    map claims = {0};
    for (size_t i = 0; i < nodes.count; i++) {
        node *n = nodes.items[i];
        if (is_layer(n) && !*n->name)
            n->name = op_row_of(n->op)->name;
        if (is_layer(n))
            claim_name(scratch, &claims, n);
    }
    for (size_t i = 0; i < nodes.count; i++) {
        node *n = nodes.items[i];
        if (!is_layer(n))
            continue;
        const char *wanted = n->name;
        claim *first = claim_name(scratch, &claims, n);
        while (claim_name(scratch, &claims, n)->owner != n)
            n->name = arena_printf(g->arena, "%s_%zu", wanted, ++first->last_suffix);
    }
    arena_destroy(scratch);
}
