/* Decides what a decomposed graph's file holds, and the unique name of each thing in it. */
#ifndef QRT_FORMATS_ONNX_WRITE_LAYOUT_H
#define QRT_FORMATS_ONNX_WRITE_LAYOUT_H

#include "core/graph/graph.h"

typedef struct initializer {
    const char *name;
    tensor content;       /* may be unaligned */
    bool transposed;      /* write the transpose of this matrix */
    const char *location; /* of the external file that has the bytes at `offset`, or NULL */
    size_t offset;
} initializer;

typedef struct file_layout {
    const graph *graph;
    int opset; /* left for the caller of lay_out to set */
    LIST(const node *) nodes;
    LIST(initializer) initializers; /* those of the bodies too, which have none of their own */
    struct file_layout **bodies;    /* by node id: one for each of node_bodies */
    const char **node_names, **value_names; /* by id */
    const char **extent_names;              /* by id, for the symbols that inputs have */
} file_layout;

/* Plans the file, in the graph's arena. Equal constants share one initializer. The Transpose of a
 * constant matrix becomes an initializer, unless a Gather also reads the matrix. Adds an Identity
 * for each graph output whose value cannot simply take the output's name. */
qrt_status lay_out(graph *g, file_layout *layout, qrt_error *error);

/* How many of a node's inputs the file lists. A subgraph reads the others by name. */
int listed_inputs(const node *n);

uint64_t layout_fingerprint(const file_layout *layout); /* see onnx_fingerprint */

/* A map key that is equal for initializers with the same content and `owner`. */
const void *initializer_key(arena *a, const initializer *constant, const char *owner,
                            size_t *key_bytes);

#endif
