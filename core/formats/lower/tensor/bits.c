/* The bitwise ops that the graph has only for some types, or not at all. */
#include "core/formats/lower/source_node.h"

static value *lower_bitwise_not(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_required(src, 0);
    if (x->type == QRT_BOOL)
        return BUILD(b, OP_NOT, x);
    return BUILD(b, OP_BITWISE_XOR, x, build_cast(b, graph_scalar(b->graph, QRT_I64, -1), x->type));
}

/* An arithmetic right shift is a logical one of the number, or of a negative number's inverse. */
static value *lower_bit_shift(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_required(src, 0), *by = source_required(src, 1);
    const char *direction = source_text(src, "direction", NULL);
    if (!direction)
        return source_fail(src, QRT_INVALID, "attribute \"direction\" is missing");
    const attribute *attributes = ATTRS(ATTR_TEXT("direction", direction));
    const qrt_type type = x->type;
    if (type != QRT_I8 && type != QRT_I16 && type != QRT_I32 && type != QRT_I64)
        return BUILD_WITH(b, OP_BIT_SHIFT, attributes, x, by);
    x = build_cast(b, x, QRT_I64);
    value *sign = NULL;
    if (strcmp(direction, "RIGHT") == 0) {
        sign = BUILD(b, OP_NEG, build_cast(b, BUILD(b, OP_LESS, x, number_like(b, x, 0)), QRT_I64));
        x = BUILD(b, OP_BITWISE_XOR, x, sign);
    }
    value *y = BUILD_WITH(b, OP_BIT_SHIFT, attributes, build_cast(b, x, QRT_U64),
                          build_cast(b, by, QRT_U64));
    return build_cast(b, sign ? BUILD(b, OP_BITWISE_XOR, build_cast(b, y, QRT_I64), sign) : y,
                      type);
}

const lowered_op bit_ops[] = {
    {"BitwiseNot", 1, 1, 1, lower_bitwise_not, NULL},
    {"BitShift", 2, 2, 1, lower_bit_shift, NULL},
    {0},
};
