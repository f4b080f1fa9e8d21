/* Spells a graph in the ops of ONNX's opset 17, for writing.
 *
 * The spellings are the ones that graph_optimize fuses again, and that other runtimes run as INT8.
 */
#ifndef QRT_FORMATS_ONNX_DECOMPOSE_H
#define QRT_FORMATS_ONNX_DECOMPOSE_H

#include "core/ops/builder.h"

#define WRITTEN_OPSET 17

/* A node with this text attribute is written as the op that it names, which qrt only reads. */
#define WRITTEN_AS "op_type"

/* Afterwards the values keep their shapes, but the nodes no longer have the form that op_id.h
 * describes: the graph is fit only to be written. */
qrt_status decompose(graph *g, qrt_error *error);

/* ---- For its parts ---- */

typedef struct decomposer {
    builder builder;  /* inserts before the node at hand */
    const node *node; /* the node at hand */
    map shared;       /* what has been made for several nodes to read */
} decomposer;

/* The builder, set to name its nodes "<node at hand>/<role>". */
builder *builder_for(decomposer *d, const char *role);

/* Fails, naming the node at hand, and returns NULL. */
value *cannot_write(decomposer *d, const char *what);

/* A reduction that keeps the last axis with one element, in the form of opset 17. */
value *reduce_last_axis(decomposer *d, op_id op, value *x);

/* Each builds the result of the node at hand. After a failure, the result means nothing. */
value *decompose_linear(decomposer *d);
value *decompose_embedding(decomposer *d);
value *decompose_attention(decomposer *d);

/* `name` is one of Linear's activations. */
value *decompose_activation(decomposer *d, const char *name, value *x);

/* A layer's operands as it sees them; `quant` may be NULL. */
value *decompose_input(decomposer *d, value *x, const qrt_quant *quant);
value *decompose_weight(decomposer *d, value *stored, const qrt_quant *quant, bool transposed);

/* Spells every Conv and pool, and cancels the Transposes between them. */
qrt_status decompose_windows(graph *g, qrt_error *error);

/* Changes the node in place, and returns NULL. */
value *downgrade_resize(decomposer *d, node *n);

void remove_attribute(node *n, const char *name);

/* Replaces every Dims node by arithmetic on the shapes of the graph's inputs. */
qrt_status decompose_dims(graph *g, qrt_error *error);

#endif
