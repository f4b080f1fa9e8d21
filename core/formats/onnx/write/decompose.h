/* Rewrites a graph in the standard ops of ONNX, for writing. It uses the patterns that
 * graph_optimize fuses again, and that other runtimes run as INT8. */
#ifndef QRT_FORMATS_ONNX_WRITE_DECOMPOSE_H
#define QRT_FORMATS_ONNX_WRITE_DECOMPOSE_H

#include "core/ops/builder.h"

/* The opsets in which the forms that qrt writes changed. The first is the usual one. */
enum { USUAL_OPSET = 17, OPSET_AXES_INPUTS = 18, OPSET_DILATED_AVERAGES = 19, OPSET_GRIDS = 20 };

/* The usual opset, or the lowest later one that has every op and attribute of `g` and its bodies.
 */
int opset_to_write(const graph *g);

/* The lowest IR version that has the opset, since the most runtimes load that one. */
int ir_version_of(int opset);

/* A node with this string attribute is written as the op that it names, such as LeakyRelu. */
#define WRITTEN_AS "op_type"

/* Afterwards the values keep their shapes, but the nodes no longer have the form that op_id.h
 * describes: the graph is fit only to be written. */
qrt_status decompose(graph *g, int opset, qrt_error *error);

/* ---- Shared by the decompose*.c files ---- */

typedef struct decomposer {
    builder builder;  /* inserts before `node` */
    const node *node; /* the current node */
    map shared;       /* values that were built once for several nodes to read */
    int opset;
} decomposer;

/* Returns the builder, set to name new nodes "<current node>/<role>". */
builder *builder_for(decomposer *d, const char *role);

/* Records that `what`, in the current node, cannot be written in the opset. Returns NULL. */
value *cannot_write(decomposer *d, const char *what);

/* A reduction that keeps the last axis with one element, in the opset's form. */
value *reduce_last_axis(decomposer *d, op_id op, value *x);

/* Each returns the replacement for the current node's output; meaningless after a failure. */
value *decompose_linear(decomposer *d);
value *decompose_recurrence(decomposer *d); /* together with the Linear before it */
value *decompose_embedding(decomposer *d);
value *decompose_attention(decomposer *d);
value *decompose_group_norm(decomposer *d);

/* `name` is one of Linear's activations. */
value *decompose_activation(decomposer *d, const char *name, value *x);

/* A layer's operand with the QDQ nodes that its annotation implies. `quant` may be NULL. */
value *decompose_input(decomposer *d, value *x, const qrt_quant *quant);
value *decompose_weight(decomposer *d, value *stored, const qrt_quant *quant, bool transposed);

/* Like decompose_input, and also for scales that are found at run time. */
value *decompose_rounded_input(decomposer *d, value *x, const qrt_quant *quant);

/* Rewrites every Conv and pool as channels-first, and cancels the Transposes between them. */
qrt_status decompose_windows(graph *g, int opset, qrt_error *error);

void remove_attribute(node *n, const char *name);

/* Replaces every Dims node by arithmetic on shapes, and removes the Measure nodes. */
qrt_status decompose_dims(graph *g, qrt_error *error);

#endif
