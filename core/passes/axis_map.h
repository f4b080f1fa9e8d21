/* Maps an op's input axes to its output axes, where the op treats each index independently. */
#ifndef QRT_PASSES_AXIS_MAP_H
#define QRT_PASSES_AXIS_MAP_H

#include "core/graph/graph.h"

#define NO_AXIS (-1)

/* Returns the axis of the node's first output whose index i depends only on index i along `axis` of
 * input `slot`, provided that the two extents are equal. Returns NO_AXIS if the op combines or
 * reorders the indices, if it is a view, or if it has no rule here. */
int axis_through(const graph *g, const node *n, int slot, int axis);

#endif
