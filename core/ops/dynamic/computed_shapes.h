/* Builds nodes whose shape inputs, such as Reshape's target or TopK's k, are computed from data.
 * Each element that is not known at load becomes a computed symbol, by way of a Measure node. The
 * node itself then has an ordinary symbolic shape, and any device can run it. */
#ifndef QRT_OPS_DYNAMIC_COMPUTED_SHAPES_H
#define QRT_OPS_DYNAMIC_COMPUTED_SHAPES_H

#include "core/ops/builder.h"

/* Returns a copy of `v` whose elements are all dims. Returns `v` itself if they already are, or if
 * it is NULL or not a small integer tensor. */
value *build_measured(builder *b, value *v);

/* What build_node does if the builder `measures`. The node may be the last of several. */
node *build_with_computed_shape(builder *b, op_id op, const attribute *attributes,
                                value *const *inputs, int input_count, int output_count);

#endif
