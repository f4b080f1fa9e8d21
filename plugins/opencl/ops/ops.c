#include "ops/ops.h"

/* The newest version of the op that this plugin knows. */
static uint32_t known_version(const qrt_node *node)
{
    return strcmp(node->op, "Conv") == 0 ? 2 : 1;
}

static bool has_annotations(const qrt_operand *const *operands, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (operands[i] && operands[i]->quant)
            return true;
    return false;
}

static const op *find_op(const qrt_node *node)
{
    static const op *const families[] = {attention_ops, elementwise_ops, pad_resize_ops,
                                         lookup_ops,    matmul_ops,      movement_ops,
                                         pool_ops,      reduction_ops,   token_ops};
    if (strcmp(node->op, "Linear") == 0)
        return linear_op_for(node);
    if (strcmp(node->op, "Conv") == 0)
        return conv_op_for(node);
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const op *row = families[i]; row->name; row++)
            if (strcmp(node->op, row->name) == 0)
                return row;
    return NULL;
}

static const char *check_operands(const hardware *h, const qrt_operand *const *operands,
                                  size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const qrt_operand *operand = operands[i];
        if (operand && type_bytes(operand->type) == 0)
            return "only float32, int64, int32, int8, uint8 and bool have OpenCL kernels";
        if (operand && operand->constant &&
            constant_count(operand) * type_bytes(operand->type) > h->largest_buffer)
            return "a constant is larger than the device's largest buffer";
    }
    return NULL;
}

const char *op_claim(const hardware *h, const qrt_node *node, const op **found)
{
    const op *row = find_op(node);
    if (!row)
        return "the op has no OpenCL kernel";
    if (node->version > known_version(node))
        return "the op is of a newer version than the plugin";
    if (has_annotations(node->outputs, node->output_count) ||
        (!row->annotated && has_annotations(node->inputs, node->input_count)))
        return "the op has no OpenCL kernel for this quantization";

    const char *reason = check_operands(h, node->inputs, node->input_count);
    if (!reason)
        reason = check_operands(h, node->outputs, node->output_count);
    if (!reason && row->claim)
        reason = row->claim(node);
    *found = row;
    return reason;
}
