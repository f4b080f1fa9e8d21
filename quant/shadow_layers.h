/* A shadow layer is a changed model's layer, run in the original graph on the same inputs. */
#ifndef QRT_QUANT_SHADOW_LAYERS_H
#define QRT_QUANT_SHADOW_LAYERS_H

#include "core/graph/graph.h"

/* Both nodes are in the original's graph. */
typedef struct shadow_pair {
    const node *layer, *shadow;
    value *expected, *got; /* the outputs of the two, with any table smoothing undone */
} shadow_pair;

typedef struct shadow_list {
    LIST(shadow_pair) pairs; /* in the graph's order */
    size_t unpaired;
} shadow_list;

/* After each layer of `g` that `changed` also has, adds a shadow with the weights and annotations
 * of `changed`, which must outlast `g`. Nothing reads the shadows yet. */
qrt_status add_shadow_layers(graph *g, const graph *changed, shadow_list *shadows,
                             qrt_error *error);

#endif
