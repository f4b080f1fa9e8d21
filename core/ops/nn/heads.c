#include "core/ops/nn/heads.h"

const int64_t swap_heads_and_rows[HEADS_RANK] = {0, 2, 1, 3};

value *heads_split(builder *b, value *x, int64_t heads)
{
    if (b->status != QRT_OK)
        return x;
    const dim *count = dim_constant(b->graph->dims, heads);
    const dim *shape[] = {x->shape[0], x->shape[1], count,
                          dim_div(dim_resolve(x->shape[2]), count)};
    return build_transpose(b, build_reshape(b, x, shape, HEADS_RANK), swap_heads_and_rows);
}

value *heads_join(builder *b, value *x)
{
    if (b->status != QRT_OK)
        return x;
    const dim *shape[] = {x->shape[0], x->shape[2], dim_mul(x->shape[1], x->shape[3])};
    return build_reshape(b, build_transpose(b, x, swap_heads_and_rows), shape, 3);
}
