/* A device runs consecutive elementwise nodes in one pass, but exporters may interleave them with
 * the nodes of other branches. This moves each such node down to the next link of its chain. */
#include "core/passes/rewrite.h"

enum { FARTHEST_MOVE = 256 };

static bool reads(const node *reader, const node *n)
{
    for (int i = 0; i < reader->input_count; i++)
        if (reader->inputs[i] && past_views(reader->inputs[i])->producer == n)
            return true;
    return false;
}

/* The first node that reads `n`, if it is near, elementwise and of the same size; else NULL. */
static node *next_link(const graph *g, const node *n)
{
    node *reader = n->next;
    for (int i = 0; reader && !reads(reader, n); i++)
        reader = i < FARTHEST_MOVE ? reader->next : NULL;
    const bool continues = reader && op_has(reader->op, TRAIT_ELEMENTWISE) &&
                           value_count(g, reader->outputs[0]) == value_count(g, n->outputs[0]);
    return continues ? reader : NULL;
}

void order_chains(graph *g)
{
    /* A chain that directly follows a layer stays there, since the layer may absorb it. */
    bool *stays = ARENA_NEW(g->arena, bool, g->node_ids);
    const node *previous = NULL;
    FOR_EACH_NODE (n, g) {
        stays[n->id] =
            n->op != OP_GROUP_NORM && (!op_has(n->op, TRAIT_ELEMENTWISE) ||
                                       (previous && stays[previous->id] && reads(n, previous)));
        previous = op_has(n->op, TRAIT_VIEW) ? previous : n;
    }
    for (node *n = g->last, *earlier; n; n = earlier) {
        earlier = n->previous;
        node *link = stays[n->id] ? NULL : next_link(g, n);
        if (link && link != n->next)
            graph_move_node(g, n, link);
    }
}
