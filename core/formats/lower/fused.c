/* ONNX Runtime's fused ops: a MatMul, Gemm or Conv with its neighbouring ops built in. */
#include "core/formats/lower/source_node.h"

/* `numbers` are the activation's alpha and beta, or Clip's bounds. */
static value *activate(source_node *src, const char *op, const float *numbers, size_t count,
                       value *x)
{
    builder *b = source_part(src, "activation");
    if (!op)
        return x;
    if (strcmp(op, "Clip") == 0 && count == 2)
        return BUILD(b, OP_CLIP, x, number_like(b, x, numbers[0]), number_like(b, x, numbers[1]));
    const attribute attributes[] = {
        {count > 0 ? "alpha" : NULL, ATTRIBUTE_FLOAT, 1, numbers},
        {count > 1 ? "beta" : NULL, ATTRIBUTE_FLOAT, 1, count > 1 ? numbers + 1 : NULL},
        {0}};
    return build_onnx(b, op, attributes, &x, 1);
}

/* `transBatch` first moves axis 0 behind the other axes of the batch. */
static value *arranged_operand(source_node *src, size_t slot, const char *swap, const char *rotate)
{
    value *x = source_input(src, slot);
    const bool swaps = source_int(src, swap, 0), rotates = source_int(src, rotate, 0);
    if (x->rank < 2 || (!swaps && !rotates))
        return x;
    const int last = x->rank - 1;
    int64_t permutation[QRT_MAX_RANK];
    for (int axis = 0; axis < last - 1; axis++)
        permutation[axis] = axis + rotates;
    permutation[last - !swaps] = rotates ? 0 : last - 1;
    permutation[last - swaps] = last;
    return build_transpose(&src->builder, x, permutation);
}

static value *lower_fused_matmul(source_node *src)
{
    builder *b = &src->builder;
    value *left = arranged_operand(src, 0, "transA", "transBatchA");
    value *y = BUILD(b, OP_MATMUL, left, arranged_operand(src, 1, "transB", "transBatchB"));
    return BUILD(b, OP_MUL, y, number_like(b, y, source_float(src, "alpha", 1)));
}

static value *lower_fused_gemm(source_node *src)
{
    static const char *const names[] = {"activation_alpha", "activation_beta"};
    const char *activation = source_text(src, "activation", NULL);
    float numbers[COUNT_OF(names)];
    size_t count = 0;
    for (; count < COUNT_OF(names); count++) {
        const attribute given = source_take(src, names[count], ATTRIBUTE_FLOAT);
        if (!given.name)
            break;
        numbers[count] = *(const float *)given.data;
    }
    value *y = source_delegate(src, "Gemm", src->inputs.items, (int)src->inputs.count);
    return activate(src, activation, numbers, count, y);
}

static value *lower_fused_conv(source_node *src)
{
    enum { X, WEIGHT, BIAS, ADDEND };
    const char *activation = source_text(src, "activation", NULL);
    const attribute numbers = source_take(src, "activation_params", ATTRIBUTE_FLOATS);
    value *y =
        source_delegate(src, "Conv", src->inputs.items, source_input(src, BIAS) ? ADDEND : BIAS);
    y = plus(source_part(src, "add"), y, source_input(src, ADDEND));
    return activate(src, activation, numbers.data, numbers.count, y);
}

const lowered_op fused_ops[] = {
    {MICROSOFT "FusedMatMul", 2, 2, 1, lower_fused_matmul, NULL},
    {MICROSOFT "FusedGemm", 2, 3, 1, lower_fused_gemm, NULL},
    {MICROSOFT "FusedConv", 2, 4, 1, lower_fused_conv, NULL},
    {0},
};
