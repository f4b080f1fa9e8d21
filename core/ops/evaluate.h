/* Computes one value of a graph with the reference kernels, for decisions made at load time. */
#ifndef QRT_OPS_EVALUATE_H
#define QRT_OPS_EVALUATE_H

#include "core/ops/op.h"

/* Estimates a node's cost: the bytes that its kernel reads and writes, plus an upper bound on its
 * multiplications. `extents` is indexed by dim id, and may be NULL if the shapes are fixed. */
double node_cost(const node *n, const int64_t *extents);

/* Computes `v`, allocating the result and all intermediate tensors in `a`. `inputs` has a tensor
 * for each graph input, whose data may be NULL if only its shape matters. If `inputs` is NULL, `v`
 * must follow from constants and fixed shapes, at a cost within `g->allowance`. Returns
 * QRT_UNSUPPORTED if `v` needs more than it is given. */
qrt_status evaluate_value(arena *a, graph *g, const value *v, const tensor *inputs, tensor *result,
                          qrt_error *error);

#endif
