/* Products into which ONNX Runtime's graph optimizer has fused their neighbours. */
#include "core/formats/lower/source_node.h"

/* `numbers` are the activation's alpha and beta, or Clip's bounds. */
static value *activate(source_node *d, const char *op, const float *numbers, size_t count, value *x)
{
    builder *b = source_part(d, "activation");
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
static value *arranged_operand(source_node *d, size_t slot, const char *swap, const char *rotate)
{
    value *x = source_input(d, slot);
    const bool swaps = source_int(d, swap, 0), rotates = source_int(d, rotate, 0);
    if (x->rank < 2 || (!swaps && !rotates))
        return x;
    const int last = x->rank - 1;
    int64_t permutation[QRT_MAX_RANK];
    for (int axis = 0; axis < last - 1; axis++)
        permutation[axis] = axis + rotates;
    permutation[last - !swaps] = rotates ? 0 : last - 1;
    permutation[last - swaps] = last;
    return build_transpose(&d->builder, x, permutation);
}

static value *lower_fused_matmul(source_node *d)
{
    builder *b = &d->builder;
    value *left = arranged_operand(d, 0, "transA", "transBatchA");
    value *y = BUILD(b, OP_MATMUL, left, arranged_operand(d, 1, "transB", "transBatchB"));
    return BUILD(b, OP_MUL, y, number_like(b, y, source_float(d, "alpha", 1)));
}

static value *lower_fused_gemm(source_node *d)
{
    static const char *const names[] = {"activation_alpha", "activation_beta"};
    const char *activation = source_text(d, "activation", NULL);
    float numbers[COUNT_OF(names)];
    size_t count = 0;
    for (; count < COUNT_OF(names); count++) {
        const attribute given = source_take(d, names[count], ATTRIBUTE_FLOAT);
        if (!given.name)
            break;
        numbers[count] = *(const float *)given.data;
    }
    value *y = source_delegate(d, "Gemm", d->inputs.items, (int)d->inputs.count);
    return activate(d, activation, numbers, count, y);
}

static value *lower_fused_conv(source_node *d)
{
    enum { X, WEIGHT, BIAS, ADDEND };
    const char *activation = source_text(d, "activation", NULL);
    const attribute numbers = source_take(d, "activation_params", ATTRIBUTE_FLOATS);
    value *y = source_delegate(d, "Conv", d->inputs.items, source_input(d, BIAS) ? ADDEND : BIAS);
    y = plus(source_part(d, "add"), y, source_input(d, ADDEND));
    return activate(d, activation, numbers.data, numbers.count, y);
}

const lowered_op fused_ops[] = {
    {MICROSOFT "FusedMatMul", 2, 2, 1, lower_fused_matmul, NULL},
    {MICROSOFT "FusedGemm", 2, 3, 1, lower_fused_gemm, NULL},
    {MICROSOFT "FusedConv", 2, 4, 1, lower_fused_conv, NULL},
    {0},
};
