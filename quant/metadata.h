/* JSON that the quantizer keeps in a graph's metadata, about its layers. */
#ifndef QRT_QUANT_METADATA_H
#define QRT_QUANT_METADATA_H

#include "core/base/json.h"
#include "core/graph/graph.h"

/* The object under `key`, in `a`; an empty one if it is absent or damaged. */
json_t *metadata_object(arena *a, const graph *g, const char *key);

/* Stores `entry` under the layer's name, taking ownership. A NULL `entry` means out of memory. A
 * layer whose name JSON cannot hold is skipped. */
void metadata_set_layer(json_t *layers, const node *layer, json_t *entry);

#endif
