#include "core/passes/layers.h"

#include "core/base/map.h"
#include "core/ops/builder.h"
#include "core/ops/rule.h"

/* The channels that a Linear or a Conv takes, if its weights have a fixed shape; else 0. */
static int64_t channels_needed(const node *n)
{
    if (n->op != OP_LINEAR && n->op != OP_CONV)
        return 0;
    const value *weight = n->inputs[1], *y = n->outputs[0];
    const int64_t count = value_fixed_count(weight), outputs = dim_fixed(y->shape[y->rank - 1]);
    if (count <= 0 || outputs <= 0)
        return 0;
    return n->op == OP_CONV ? dim_fixed(weight->shape[1]) * node_int(n, "group", 1)
                            : count / outputs;
}

qrt_status fix_layer_channels(graph *g, qrt_error *error)
{
    FOR_EACH_NODE (n, g) {
        const int64_t channels = channels_needed(n);
        value *x = channels ? n->inputs[0] : NULL;
        if (!x || dim_fixed(x->shape[x->rank - 1]) >= 0)
            continue;
        dim_shape shape = shape_of(x);
        shape.dims[shape.rank - 1] = dim_constant(g->dims, channels);
        builder b = {.graph = g, .before = n, .name = x->name, .error = error};
        value *fixed = build_reshape(&b, x, shape.dims, shape.rank);
        TRY(b.status);
        node_set_input(n, 0, fixed);
    }
    return QRT_OK;
}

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
