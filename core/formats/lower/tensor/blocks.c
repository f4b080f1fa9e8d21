/* QuantizeLinear and DequantizeLinear with a scale for each block along an axis. No kernel reads
 * such weights, so these ops become arithmetic, and constant weights are folded into floats. */
#include "core/formats/lower/source_node.h"

static value *dequantize_blocks(source_node *src, value *scales, value *zero_points)
{
    builder *b = &src->builder;
    const int64_t type = source_int(src, "output_dtype", 0);
    value *steps = build_cast(b, source_required(src, QUANTIZE_X), QRT_F32);
    value *y = BUILD(b, OP_MUL, zero_points ? BUILD(b, OP_SUB, steps, zero_points) : steps, scales);
    return BUILD_WITH(
        b, OP_CAST, ATTRS(ATTR_INT("to", type ? type : source_required(src, QUANTIZE_SCALE)->type)),
        y);
}

/* The final QuantizeLinear, with a scale of 1, only saturates and converts. */
static value *quantize_blocks(source_node *src, value *scales, value *zero_points)
{
    builder *b = &src->builder;
    value *x = build_cast(b, source_required(src, QUANTIZE_X), QRT_F32);
    value *steps = plus(b, BUILD(b, OP_ROUND, BUILD(b, OP_DIV, x, scales)), zero_points);
    value *zero = zero_points ? number_like(b, source_input(src, QUANTIZE_ZERO_POINT), 0) : NULL;
    return source_delegate(src, "QuantizeLinear", VALUES(steps, number_like(b, steps, 1), zero));
}

static value *lower_in_blocks(source_node *src)
{
    builder *b = &src->builder;
    const value *x = source_required(src, QUANTIZE_X);
    const int axis = source_axis(src, 1, x->rank);
    const int64_t size = source_int(src, "block_size", 0);
    if (size < 1 || size > INT32_MAX)
        return source_fail(src, QRT_INVALID, "the block_size %lld is out of range",
                           (long long)size);
    value *spread[] = {source_required(src, QUANTIZE_SCALE),
                       source_input(src, QUANTIZE_ZERO_POINT)};
    for (size_t i = 0; i < COUNT_OF(spread) && spread[i]; i++) {
        if (!source_rank(src, spread[i], x->rank, x->rank))
            return spread[i];
        value *blocks = BUILD(b, OP_DIV, build_positions(b, x->shape[axis], 0),
                              graph_int64s(b->graph, &size, 1));
        spread[i] = BUILD_WITH(b, OP_GATHER, ATTRS(ATTR_INT("axis", axis)),
                               build_cast(b, spread[i], QRT_F32), blocks);
    }
    return (strcmp(src->op, "QuantizeLinear") == 0 ? quantize_blocks
                                                   : dequantize_blocks)(src, spread[0], spread[1]);
}

const lowered_op *block_lowering(const source_node *src)
{
    static const lowered_op row = {"", 2, 3, 1, lower_in_blocks, NULL};
    const attribute *size = source_peek(src, "block_size");
    return size && size->kind == ATTRIBUTE_INT && *(const int64_t *)size->data ? &row : NULL;
}
