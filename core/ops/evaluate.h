/* Computes one value of a graph with the reference kernels, for questions that arise at load. */
#ifndef QRT_OPS_EVALUATE_H
#define QRT_OPS_EVALUATE_H

#include "core/ops/op.h"

/* The bytes that the node's kernel reads and writes, and at least as many as its operations.
 * `extents`, by dim id, may be NULL if the node's shapes are fixed. */
double node_cost(const node *n, const int64_t *extents);

/* `inputs` has a tensor for each of the graph's, whose data may be NULL if only its shape matters.
 * Without `inputs`, `v` must follow from constants and fixed shapes, within the graph's
 * allowance. A value that needs more than it is given is QRT_UNSUPPORTED. The result, and all that
 * led to it, belongs to `a`. */
qrt_status evaluate_value(arena *a, graph *g, const value *v, const tensor *inputs, tensor *result,
                          qrt_error *error);

#endif
