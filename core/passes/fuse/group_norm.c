/* Fuses the spellings of a channels-first norm over the pixels as GroupNormalization. This runs
 * before the Transposes around convolutions are sunk, since they cannot pass its Reshapes. */
#include "core/ops/kernel.h"
#include "core/passes/rewrite.h"

static value *filled(builder *b, const value *x, double number)
{
    return BUILD(b, OP_EXPAND, graph_scalar(b->graph, x->type, number),
                 build_dims(b, &x->shape[1], 1));
}

static value *build_group_norm(builder *b, float epsilon, const dim *groups, value *x, value *scale,
                               value *bias)
{
    const attribute grouped =
        groups == x->shape[1] ? (attribute){0} : ATTR_INT("num_groups", dim_fixed(groups));
    return BUILD_WITH(b, OP_GROUP_NORM, ATTRS(ATTR_FLOAT("epsilon", epsilon), grouped), x, scale,
                      bias);
}

/* ---- PyTorch's: reshape to [batch, groups, rest], InstanceNormalization, and reshape back ---- */

static bool fuse_reshapes(builder *b, node *reshape)
{
    const node *norm = sole_producer(reshape->inputs[0], OP_GROUP_NORM);
    const node *grouping = norm ? producer_of(norm->inputs[0], OP_RESHAPE) : NULL;
    if (!grouping || node_axis(norm, 1) != 1 || node_attribute(norm, "num_groups", ATTRIBUTE_INT))
        return false;
    value *x = grouping->inputs[0], *result = reshape->outputs[0];
    const value *grouped = norm->inputs[0];
    const int64_t groups = dim_fixed(grouped->shape[1]),
                  channels = x->rank > 1 ? dim_fixed(x->shape[1]) : 0;
    if (groups < 1 || channels < 1 || channels % groups != 0 || grouped->shape[0] != x->shape[0] ||
        !same_shape(x, result))
        return false;
    b->name = norm->name;
    value *scale = build_per_channel(b, norm->inputs[1], grouped->shape[1], x->shape[1]),
          *bias = build_per_channel(b, norm->inputs[2], grouped->shape[1], x->shape[1]);
    return replace_value(b, result,
                         build_group_norm(b, node_float(norm, "epsilon", ONNX_EPSILON),
                                          grouped->shape[1], x, scale, bias));
}

/* ---- Written out with means ---- */

/* At rank 3 with a fixed last axis, this is the mean of a layer norm, which is left for that. */
static const value *averaged_over_pixels(const value *v)
{
    const node *n = producer_of(v, OP_REDUCE_MEAN);
    const value *x = n ? n->inputs[0] : NULL, *axes = n ? node_input(n, 1) : NULL;
    if (!axes || !axes->data || x->rank < 3 || v->rank != x->rank ||
        value_fixed_count(axes) != x->rank - 2 || (x->rank == 3 && dim_fixed(x->shape[2]) >= 0))
        return NULL;
    for (int i = 0; i < x->rank - 2; i++)
        if (axis_from_front(element_integer(axes->data, axes->type, i), x->rank) < 2)
            return NULL;
    return x;
}

static bool fuse_means(builder *b, node *n)
{
    double epsilon = 0;
    const node *difference = producer_of(normalised_by(averaged_over_pixels, n, &epsilon), OP_SUB);
    value *x = difference ? difference->inputs[0] : NULL;
    if (!x || averaged_over_pixels(difference->inputs[1]) != x || x->type != QRT_F32 ||
        !same_shape(x, n->outputs[0]) || dim_fixed(x->shape[1]) < 1)
        return false;
    value *ones = filled(b, x, 1), *zeros = filled(b, x, 0);
    return replace_value(b, n->outputs[0],
                         build_group_norm(b, (float)epsilon, x->shape[1], x, ones, zeros));
}

/* ---- A constant scale or shift for each channel, after the norm ---- */

static bool absorb_affine(builder *b, node *n, int slot)
{
    const node *norm = sole_producer(n->inputs[slot], OP_GROUP_NORM);
    value *x = n->inputs[slot], *constant = n->inputs[!slot];
    if (!norm || !constant->data || x->type != QRT_F32 || !same_shape(x, n->outputs[0]))
        return false;
    const int axis = node_axis(norm, 1), own_axis = axis - (x->rank - constant->rank);
    if (own_axis < 0 || constant->shape[own_axis] != x->shape[axis] ||
        value_fixed_count(constant) != dim_fixed(x->shape[axis]))
        return false;
    b->name = norm->name;
    value *vector = build_reshape(b, constant, &x->shape[axis], 1);
    value *scale = n->op == OP_MUL ? BUILD(b, OP_MUL, norm->inputs[1], vector) : norm->inputs[1];
    value *inputs[] = {norm->inputs[0], scale, BUILD(b, n->op, norm->inputs[2], vector)};
    const node *made = build_like(b, norm, inputs);
    return made && replace_value(b, n->outputs[0], made->outputs[0]);
}

bool fuse_group_norm(builder *b, node *n)
{
    if (n->op == OP_RESHAPE)
        return fuse_reshapes(b, n);
    if ((n->op == OP_MUL || n->op == OP_ADD) && (absorb_affine(b, n, 0) || absorb_affine(b, n, 1)))
        return true;
    return fuse_means(b, n);
}
