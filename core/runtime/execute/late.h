/* When a graph's extents become known.
 *
 * Most follow from the inputs' shapes, so memory is planned before the run. A late extent waits for
 * a node that computes it (core/ops/dynamic/sizing.h). A late storage, whose size waits for one,
 * has an allocation of its own, which grows when the run reaches it. */
#ifndef QRT_RUNTIME_EXECUTE_LATE_H
#define QRT_RUNTIME_EXECUTE_LATE_H

#include "core/runtime/execute/frozen.h"

/* For graph_freeze: fills in everything about late extents, and sets their sizes and checks apart.
 */
void find_late_extents(arena *a, frozen_graph *f);

/* For graph_freeze, afterwards: sets each node's `shape_only`. */
void find_shape_only_nodes(arena *a, frozen_graph *f);

/* Tracks the greatest of some number, such as a position in a plan, over the nodes that each late
 * extent waits for. Call it for each node, in the graph's order. `by_dim` starts as zeros. */
void spread_to_extents(const frozen_graph *f, const node *n, size_t number, size_t *by_dim);

/* Whether a graph output gets its shape only at the end of the run. */
bool is_late_output(const frozen_graph *f, const value *v);

#endif
