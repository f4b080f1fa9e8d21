/* Layers are the nodes that have weights. People, rules and reports know them by name. */
#ifndef QRT_PASSES_LAYERS_H
#define QRT_PASSES_LAYERS_H

#include "core/graph/graph.h"

static inline bool is_layer(const node *n)
{
    return n->op == OP_LINEAR || n->op == OP_CONV || n->op == OP_EMBEDDING ||
           n->op == OP_RECURRENCE;
}

/* A layer's input may have a formula for its channels, such as height * width, which a check holds
 * to what the weights need. This reshapes it to that number, which the quantizer must know. */
qrt_status fix_layer_channels(graph *g, qrt_error *error);

/* The nodes of `g`, and then those of the bodies within it. */
typedef LIST(node *) node_list;
node_list nodes_with_bodies(arena *a, const graph *g);

/* Gives each layer, in bodies too, a unique name: the node's name, or the op's if that is empty,
 * followed by "_2",
 * "_3" and so on if the name is taken. graph_optimize ends with this. */
void name_layers(graph *g);

#endif
