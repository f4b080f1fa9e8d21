/* Ops whose output shapes depend on data. The host runs them, between devices' partitions.
 *
 * Such a node's attribute `extents` holds the computed symbols (dim.h) in its outputs' shapes. Its
 * kernel, `size_and_run`, decides each output's shape and asks for the memory. The executor then
 * gives the symbols their values, and checks the shapes against all that the graph requires of
 * them. The kernels are the only ones that these ops have, so they are written for speed.
 *
 *   Measure(v) -> v
 *       For a small integer tensor. Here `extents` has a dim for each element, which lets other
 *       nodes' shapes depend on them. Nothing needs to read the output.
 *
 * If and Loop are described in body.h. The executor runs them itself. */
#ifndef QRT_OPS_DYNAMIC_SIZING_H
#define QRT_OPS_DYNAMIC_SIZING_H

#include "core/ops/kernel.h"
#include "core/ops/rule.h"

typedef struct sizing_call {
    const node *node;
    const tensor *inputs; /* as in kernel_call */
    tensor *outputs;      /* without data, and with 0 for each extent that the node decides */
    /* Gives an output uninitialised data for the shape that it now has. */
    qrt_status (*allocate)(const struct sizing_call *call, int index);
    qrt_error *error;
} sizing_call;

/* For shape rules: the node's one computed extent, which is made at the first call. */
const dim *computed_extent(graph *g, node *n);

/* The `run` of these ops' rows. It fails: nothing computes them at load. */
qrt_status run_only_in_requests(const kernel_call *call);

#endif
