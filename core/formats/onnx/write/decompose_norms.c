/* Writes GroupNormalization, which opset 17 lacks, through InstanceNormalization, as PyTorch does.
 */
#include "core/formats/onnx/write/decompose.h"
#include "core/passes/rewrite.h"

static value *instance_norm(decomposer *d, value *x, value *scale, value *bias)
{
    builder *b = &d->builder;
    b->name = d->node->name;
    const float epsilon = node_float(d->node, "epsilon", ONNX_EPSILON);
    value *y = BUILD_WITH(b, OP_GROUP_NORM, ATTRS(ATTR_FLOAT("epsilon", epsilon)), x, scale, bias);
    if (b->status == QRT_OK)
        node_set_attribute(b->graph, y->producer, ATTR_TEXT(WRITTEN_AS, "InstanceNormalization"));
    return y;
}

static value *filled(graph *g, qrt_type type, int64_t count, double number)
{
    const tensor vector = {
        type, 1, {count}, arena_alloc(g->arena, (size_t)count, type_bytes(type))};
    for (int64_t i = 0; i < count; i++)
        element_set_real(vector.data, type, i, number);
    return graph_constant(g, number ? "ones" : "zeros", &vector);
}

/* Reshapes a vector so that it broadcasts along axis 1 of x. */
static value *along_channels(builder *b, value *vector, const value *x)
{
    const dim *shape[QRT_MAX_RANK] = {x->shape[1]};
    for (int axis = 1; axis < x->rank - 1; axis++)
        shape[axis] = dim_constant(b->graph->dims, 1);
    return build_reshape(b, vector, shape, x->rank - 1);
}

static value *normalize_groups(decomposer *d, value *x, int64_t groups)
{
    graph *g = d->builder.graph;
    const dim *count = dim_constant(g->dims, groups);
    const dim *pixels = dim_product(g->dims, x->shape + 2, x->rank - 2);
    const dim *shape[] = {x->shape[0], count, dim_mul(dim_div(x->shape[1], count), pixels)};
    value *grouped = build_reshape(builder_for(d, "groups"), x, shape, 3);
    value *y =
        instance_norm(d, grouped, filled(g, x->type, groups, 1), filled(g, x->type, groups, 0));
    y = build_reshape(builder_for(d, "channels"), y, x->shape, x->rank);
    builder *b = builder_for(d, "scale");
    y = BUILD(b, OP_MUL, y, along_channels(b, d->node->inputs[1], x));
    b = builder_for(d, "shift");
    return BUILD(b, OP_ADD, y, along_channels(b, d->node->inputs[2], x));
}

value *decompose_group_norm(decomposer *d)
{
    const node *n = d->node;
    const bool last = node_axis(n, 1) != 1;
    value *x = last ? build_in_order(builder_for(d, "channels_first"), CHANNELS_FIRST, n->inputs[0])
                    : n->inputs[0];
    if (d->builder.status != QRT_OK)
        return NULL;
    const int64_t channels = dim_fixed(x->shape[1]), groups = node_int(n, "num_groups", channels);
    /* InstanceNormalization needs at least one axis of pixels. */
    value *y = groups > 0 && (groups != channels || x->rank < 3)
                   ? normalize_groups(d, x, groups)
                   : instance_norm(d, x, n->inputs[1], n->inputs[2]);
    return last ? build_in_order(builder_for(d, "channels_last"), CHANNELS_LAST, y) : y;
}
