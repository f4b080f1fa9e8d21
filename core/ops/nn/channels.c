#include "core/ops/nn/channels.h"

int axis_before(channel_order order, int rank, int axis)
{
    if (axis == 0)
        return 0;
    if (order == CHANNELS_LAST)
        return axis == rank - 1 ? 1 : axis + 1;
    return axis == 1 ? rank - 1 : axis - 1;
}

value *build_in_order(builder *b, channel_order order, value *x)
{
    int64_t permutation[QRT_MAX_RANK];
    for (int axis = 0; axis < x->rank; axis++)
        permutation[axis] = axis_before(order, x->rank, axis);
    return build_transpose(b, x, permutation);
}

bool puts_in_order(const node *n, channel_order order)
{
    const int rank = n && n->op == OP_TRANSPOSE ? n->outputs[0]->rank : 0;
    for (int axis = 0; axis < rank; axis++)
        if (transpose_source(n, axis) != axis_before(order, rank, axis))
            return false;
    return rank > 2;
}

value *build_per_channel(builder *b, value *vector, const dim *groups, const dim *channels)
{
    const dim *column[] = {groups, dim_constant(b->graph->dims, 1)};
    const dim *table[] = {groups, dim_div(channels, groups)};
    value *repeated =
        BUILD(b, OP_EXPAND, build_reshape(b, vector, column, 2), build_dims(b, table, 2));
    return build_reshape(b, repeated, &channels, 1);
}
