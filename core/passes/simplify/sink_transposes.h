/* Cancels the Transposes around convolutions and pools, on reading and on writing. */
#ifndef QRT_PASSES_SIMPLIFY_SINK_TRANSPOSES_H
#define QRT_PASSES_SIMPLIFY_SINK_TRANSPOSES_H

#include "core/ops/nn/channels.h"

/* Whether the graph has a Conv or a pool. */
bool has_windows(const graph *g);

/* Moves each Transpose that puts channels in `order` below the nodes that can do without it, and
 * drops it where it meets its inverse. Going channels-first, it also makes the global pools. Nodes
 * with ids from `first_made` on count as parts of windows. */
qrt_status sink_transposes(graph *g, channel_order order, uint32_t first_made, qrt_error *error);

#endif
