/* Reorders the nodes so that those that work pixel by pixel come straight after the layer that
 * completes their inputs. A device can then run them while the layer's results are in its cache.
 * Exporters and quantizers often interleave the branches of a network instead. */
#include "core/passes/rewrite.h"

typedef struct ordering {
    arena *arena;
    graph *graph;
    int *missing; /* by node id: the inputs whose producers have no place yet; -1 once placed */
    LIST(node *) ready;
} ordering;

static bool works_by_pixel(const node *n)
{
    return op_has(n->op, TRAIT_ELEMENTWISE) || op_has(n->op, TRAIT_VIEW) || n->op == OP_QUANTIZE ||
           n->op == OP_DEQUANTIZE || n->op == OP_SPLIT || n->op == OP_SLICE;
}

/* Other layers keep their neighbours: Linears that share an input run together, for example. */
static bool draws_its_readers(const node *n)
{
    return op_has_window(n->op) || n->op == OP_CONCAT || n->op == OP_RESIZE || works_by_pixel(n);
}

static void place(ordering *o, node *n)
{
    graph *g = o->graph;
    n->previous = g->last;
    n->next = NULL;
    *(g->last ? &g->last->next : &g->first) = n;
    g->last = n;
    o->missing[n->id] = -1;
    for (int i = n->output_count; i--;)
        FOR_EACH_USE (u, n->outputs[i])
            if (--o->missing[u->node->id] == 0 && works_by_pixel(u->node) && draws_its_readers(n))
                LIST_PUSH(o->arena, o->ready, u->node);
}

/* ---- Feature pyramids ---- */

/* The producer of `v` if it is a Conv or elementwise, and `reader` alone reads `v`; else NULL. */
static node *private_layer(const value *v, const node *reader)
{
    FOR_EACH_USE (u, v)
        if (u->node != reader)
            return NULL;
    node *n = v->producer;
    return n && (n->op == OP_CONV || op_has(n->op, TRAIT_ELEMENTWISE)) ? n : NULL;
}

/* For an Add of a layer's output and an enlarged image, moves the layer down to just before the
 * Resize. All three can then be one pass, which stores neither operand. */
static void delay_lateral(graph *g, node *add, int slot)
{
    node *resize = sole_producer(add->inputs[slot], OP_RESIZE);
    node *layer = resize ? private_layer(add->inputs[!slot], add) : NULL;
    if (!layer)
        return;
    graph_move_node(g, resize, add);
    for (node *before = resize; layer;) {
        graph_move_node(g, layer, before);
        before = layer;
        layer = NULL;
        for (int i = 0; before->op != OP_CONV && !layer && i < before->input_count; i++)
            if (before->inputs[i] && same_shape(before->inputs[i], before->outputs[0]))
                layer = private_layer(before->inputs[i], before);
    }
}

void follow_producers(graph *g)
{
    arena *scratch = arena_create(g->arena);
    ordering o = {scratch, g, ARENA_NEW(scratch, int, g->node_ids), {0}};
    LIST(node *) nodes = {0};
    FOR_EACH_NODE (n, g) {
        LIST_PUSH(scratch, nodes, n);
        for (int i = 0; i < n->input_count; i++)
            o.missing[n->id] += n->inputs[i] && n->inputs[i]->producer;
    }
    g->first = g->last = NULL;
    /* Shapes go first, so that no Reshape waits for one, unless some are found during a run. */
    for (size_t i = 0; !g->dims->has_computed && i < nodes.count; i++)
        if (nodes.items[i]->op == OP_DIMS && o.missing[nodes.items[i]->id] == 0)
            place(&o, nodes.items[i]);
    for (size_t i = 0; i < nodes.count; i++) {
        if (o.missing[nodes.items[i]->id] == 0)
            place(&o, nodes.items[i]);
        while (o.ready.count)
            place(&o, o.ready.items[--o.ready.count]);
    }
    for (size_t i = 0; i < nodes.count; i++)
        for (int slot = 0; nodes.items[i]->op == OP_ADD && slot < 2; slot++)
            delay_lateral(g, nodes.items[i], slot);
    arena_destroy(scratch);
}
