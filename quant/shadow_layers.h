/* Puts the layers of one graph beside those of another, on the same inputs. */
#ifndef QRT_QUANT_SHADOW_LAYERS_H
#define QRT_QUANT_SHADOW_LAYERS_H

#include "core/graph/graph.h"

/* Both nodes are in the original's graph. */
typedef struct twin_pair {
    const node *layer, *twin;
    value *expected, *got; /* their results, with any smoothing of a table undone */
} twin_pair;

typedef struct twin_list {
    LIST(twin_pair) pairs; /* in the graph's order */
    size_t unpaired;
} twin_list;

/* After each layer of `g` that `changed` also has, adds a twin with the weights and annotations of
 * `changed`, which must outlast `g`. Nothing reads the twins yet. */
qrt_status add_twins(graph *g, const graph *changed, twin_list *twins, qrt_error *error);

#endif
