#include "operands.h"

int64_t integer_at(const qrt_operand *list, size_t index, int64_t absent)
{
    int32_t narrow = 0;
    if (list && list->type == QRT_I64)
        memcpy(&absent, (const char *)list->constant + index * sizeof absent, sizeof absent);
    if (!list || list->type == QRT_I64)
        return absent;
    memcpy(&narrow, (const char *)list->constant + index * sizeof narrow, sizeof narrow);
    return narrow;
}

const char *precision_of(const qrt_operand *x)
{
    static const char *const names[] = {
        [QRT_F32] = "fp32",     [QRT_U8] = "uint8",    [QRT_I8] = "int8",    [QRT_U16] = "uint16",
        [QRT_I16] = "int16",    [QRT_I32] = "int32",   [QRT_I64] = "int64",  [QRT_BOOL] = "bool",
        [QRT_F16] = "float16",  [QRT_F64] = "float64", [QRT_U32] = "uint32", [QRT_U64] = "uint64",
        [QRT_BF16] = "bfloat16"};
    return names[x->type];
}

bool read_scalar(const qrt_node *node, size_t index, float *number)
{
    const qrt_operand *x = qrt_node_input(node, index);
    if (!x)
        return true;
    for (size_t axis = 0; axis < x->rank; axis++)
        if (x->shape[axis] != 1)
            return false;
    if (!x->constant || (x->type != QRT_F32 && !is_byte(x) && !is_index_type(x)))
        return false;
    if (x->type == QRT_F32)
        memcpy(number, x->constant, sizeof *number);
    else if (is_index_type(x))
        *number = (float)integer_at(x, 0, 0);
    else if (x->type == QRT_U8)
        *number = *(const uint8_t *)x->constant;
    else
        *number = *(const int8_t *)x->constant;
    return true;
}

size_t text_choice(const qrt_node *node, const char *name, const char *const *choices, size_t count)
{
    size_t index = 0;
    while (index < count && strcmp(choices[index], qrt_node_text(node, name, choices[0])) != 0)
        index++;
    return index;
}
