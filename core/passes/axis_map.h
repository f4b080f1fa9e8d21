/* Which axes an op works along one index at a time. */
#ifndef QRT_PASSES_AXIS_MAP_H
#define QRT_PASSES_AXIS_MAP_H

#include "core/graph/graph.h"

#define NO_AXIS (-1)

/* The axis of the node's first output whose index i depends on index i alone of `axis` of input
 * `slot`, provided that the two extents are equal. NO_AXIS if the op combines or reorders the
 * indices, and for views and for ops that have no rule. */
int axis_through(const graph *g, const node *n, int slot, int axis);

#endif
