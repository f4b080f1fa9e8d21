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

bool read_scalar(const qrt_node *node, size_t index, float *number)
{
    const qrt_operand *x = qrt_node_input(node, index);
    if (!x)
        return true;
    for (size_t axis = 0; axis < x->rank; axis++)
        if (x->shape[axis] != 1)
            return false;
    if (!x->constant || (x->type != QRT_F32 && !is_byte(x)))
        return false;
    if (x->type == QRT_F32)
        memcpy(number, x->constant, sizeof *number);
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
