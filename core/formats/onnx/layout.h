/* Decides what a decomposed graph's file holds, and the unique name of each thing in it. */
#ifndef QRT_FORMATS_ONNX_LAYOUT_H
#define QRT_FORMATS_ONNX_LAYOUT_H

#include "core/graph/graph.h"

typedef struct initializer {
    const char *name;
    tensor content;  /* may be unaligned */
    bool transposed; /* the file has the transpose of this matrix */
} initializer;

typedef struct file_layout {
    const graph *graph;
    LIST(const node *) nodes;
    LIST(initializer) initializers;
    const char **node_names, **value_names; /* by id */
    const char **extent_names;              /* by id, for the symbols that inputs have */
} file_layout;

/* Equal constants become one initializer, and so does the Transpose of a constant matrix. Adds an
 * Identity for each output that cannot simply take its name. All lives in the graph's arena. */
qrt_status lay_out(graph *g, file_layout *layout, qrt_error *error);

#endif
