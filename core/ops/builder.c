#include "core/ops/builder.h"

#include "core/ops/dynamic/computed_shapes.h"

static value *placeholder(const builder *b)
{
    return graph_scalar(b->graph, QRT_F32, 0);
}

node *build_node(builder *b, op_id op, const attribute *attributes, value *const *inputs,
                 int input_count, const qrt_quant *const *input_quant, int output_count)
{
    if (b->status != QRT_OK)
        return NULL;
    if (b->measures && !input_quant)
        return build_with_computed_shape(b, op, attributes, inputs, input_count, output_count);
    node *n = graph_add_node(b->graph, b->before, op, b->name, inputs, input_count, output_count);
    for (; attributes && attributes->name; attributes++)
        node_set_attribute(b->graph, n, *attributes);
    for (int i = 0; input_quant && i < input_count; i++)
        n->input_quant[i] = input_quant[i];
    b->status = node_infer(b->graph, n, b->error);
    return b->status == QRT_OK ? n : NULL;
}

value *build(builder *b, op_id op, const attribute *attributes, value *const *inputs,
             int input_count)
{
    node *n = build_node(b, op, attributes, inputs, input_count, NULL, 1);
    return n ? n->outputs[0] : placeholder(b);
}

value *build_elements(builder *b, const dim *const *elements, const tensor *layout)
{
    tensor content = *layout;
    size_t count = (size_t)tensor_count(layout);
    content.data = arena_alloc(b->graph->arena, count, type_bytes(layout->type));
    for (size_t i = 0; i < count; i++) {
        if (elements[i]->kind != DIM_CONSTANT)
            return build(b, OP_DIMS,
                         ATTRS(ATTR_DIMS("values", elements, count), ATTR_INT("to", layout->type),
                               ATTR_INTS("shape", layout->shape, (size_t)layout->rank)),
                         NULL, 0);
        element_set_integer(content.data, content.type, (int64_t)i, elements[i]->value);
    }
    return graph_constant(b->graph, b->name, &content);
}

value *build_dims(builder *b, const dim *const *dims, int count)
{
    return build_elements(b, dims, &(tensor){.type = QRT_I64, .rank = 1, .shape = {count}});
}

value *build_dim(builder *b, const dim *d, qrt_type type)
{
    return build_elements(b, &d, &(tensor){.type = type});
}

value *build_reshape(builder *b, value *x, const dim *const *shape, int rank)
{
    bool same = x->rank == rank;
    bool has_zero = false;
    for (int i = 0; i < rank; i++) {
        same = same && x->shape[i] == shape[i];
        /* Without `allowzero`, a 0 would copy the input's extent. */
        has_zero |= dim_is(shape[i], 0) ||
                    (shape[i]->low <= 0 && (i >= x->rank || x->shape[i] != shape[i]));
    }
    if (same)
        return x;
    value *target = build_dims(b, shape, rank);
    return BUILD_WITH(b, OP_RESHAPE, has_zero ? ATTRS(ATTR_INT("allowzero", 1)) : NULL, x, target);
}

value *build_transpose(builder *b, value *x, const int64_t *permutation)
{
    return BUILD_WITH(b, OP_TRANSPOSE, ATTRS(ATTR_INTS("perm", permutation, (size_t)x->rank)), x);
}

value *build_move_axis(builder *b, value *x, int from, int to)
{
    int64_t permutation[QRT_MAX_RANK] = {0};
    for (int axis = 0, next = 0; axis < x->rank; axis++) {
        next += next == from;
        permutation[axis] = axis == to ? from : next++;
    }
    return from == to ? x : build_transpose(b, x, permutation);
}

value *build_cast(builder *b, value *x, qrt_type type)
{
    return x->type == type ? x : BUILD_WITH(b, OP_CAST, ATTRS(ATTR_INT("to", type)), x);
}
