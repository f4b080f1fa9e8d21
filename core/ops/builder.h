/* Adds nodes to a graph, inferring each node's shapes as it is added.
 *
 * The first failure is kept in `status`. Later calls add nothing and return a placeholder scalar,
 * so a caller may go on building, and check `status` once before it otherwise uses a result.
 *
 *     builder b = {.graph = g, .before = n, .name = n->name, .error = error};
 *     value *sum = BUILD(&b, OP_ADD, x, y);
 *     value *y = BUILD_WITH(&b, OP_SOFTMAX, ATTRS(ATTR_INT("axis", -1)), sum);
 *     TRY(b.status); */
#ifndef QRT_OPS_BUILDER_H
#define QRT_OPS_BUILDER_H

#include "core/ops/op.h"

typedef struct builder {
    graph *graph;
    node *before;     /* nodes are inserted before this node; NULL appends */
    const char *name; /* given to the nodes */
    qrt_status status;
    qrt_error *error;
    bool measures; /* shapes may depend on data: see dynamic/computed_shapes.h */
} builder;

#define ATTRS(...) ((const attribute[]){__VA_ARGS__, {0}})
#define VALUES(...) (value *[]){__VA_ARGS__}, (int)COUNT_OF(((value *[]){__VA_ARGS__}))
#define BUILD(b, op, ...) build(b, op, NULL, VALUES(__VA_ARGS__))
#define BUILD_WITH(b, op, attributes, ...) build(b, op, attributes, VALUES(__VA_ARGS__))

/* Adds a node and returns its one output. `attributes` is NULL or ends in a nameless entry. */
value *build(builder *b, op_id op, const attribute *attributes, value *const *inputs,
             int input_count);

/* Adds a node with any number of outputs. `input_quant` is NULL, or holds each input's quantization
 * annotation (NULL for none). Returns NULL after a failure. */
node *build_node(builder *b, op_id op, const attribute *attributes, value *const *inputs,
                 int input_count, const qrt_quant *const *input_quant, int output_count);

/* A tensor of `layout`'s type and shape: a constant if all `elements` are, else a Dims node. */
value *build_elements(builder *b, const dim *const *elements, const tensor *layout);

/* build_elements for an int64 vector. */
value *build_dims(builder *b, const dim *const *dims, int count);

/* build_elements for a scalar of `type`. */
value *build_dim(builder *b, const dim *d, qrt_type type);

/* Adds a Reshape, or returns `x` if it already has that shape. */
value *build_reshape(builder *b, value *x, const dim *const *shape, int rank);

value *build_transpose(builder *b, value *x, const int64_t *permutation);

/* Adds a Transpose that moves one axis and keeps the others' order, or returns `x`. */
value *build_move_axis(builder *b, value *x, int from, int to);

/* Adds a Cast, or returns `x` if it already has that type. */
value *build_cast(builder *b, value *x, qrt_type type);

#endif
