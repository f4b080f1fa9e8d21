/* Cancels the Transposes around convolutions and pools, on reading and on writing. */
#ifndef QRT_PASSES_SIMPLIFY_SINK_TRANSPOSES_H
#define QRT_PASSES_SIMPLIFY_SINK_TRANSPOSES_H

#include "core/ops/nn/channels.h"

/* Whether the graph has a Conv or a pool. */
bool has_windows(const graph *g);

/* Moves each Transpose that puts channels in `order` past the nodes that work in either order, and
 * removes it where it meets its inverse. For CHANNELS_FIRST, also turns spatial reductions into
 * global pools. Nodes with ids from `first_made` on are treated like Convs and pools. */
qrt_status sink_transposes(graph *g, channel_order order, uint32_t first_made, qrt_error *error);

#endif
