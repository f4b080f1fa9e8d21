/* Decides what a decomposed graph's file holds, and the unique name of each thing in it. */
#ifndef QRT_FORMATS_ONNX_LAYOUT_H
#define QRT_FORMATS_ONNX_LAYOUT_H

#include "core/graph/graph.h"

typedef struct initializer {
    const char *name;
    tensor content;       /* may be unaligned */
    bool transposed;      /* the file has the transpose of this matrix */
    const char *location; /* of the external file that has the bytes at `offset`, or NULL */
    size_t offset;
} initializer;

typedef struct file_layout {
    const graph *graph;
    LIST(const node *) nodes;
    LIST(initializer) initializers;
    const char **node_names, **value_names; /* by id */
    const char **extent_names;              /* by id, for the symbols that inputs have */
} file_layout;

/* Equal constants become one initializer, and so does the Transpose of a constant matrix that is
 * not also needed as it is. Adds an Identity for each output that cannot simply take its name. All
 * lives in the graph's arena. */
qrt_status lay_out(graph *g, file_layout *layout, qrt_error *error);

/* Bytes that are equal for initializers of the same content and `owner`. */
const void *initializer_key(arena *a, const initializer *constant, const char *owner,
                            size_t *key_bytes);

#endif
