/* Reading the constants and the attributes of a node. */
#ifndef QRT_CPU_OPERANDS_H
#define QRT_CPU_OPERANDS_H

#include "qrt/plugin.h"

static inline bool is_byte(const qrt_operand *x)
{
    return x->type == QRT_U8 || x->type == QRT_I8;
}

static inline bool is_index_type(const qrt_operand *x)
{
    return x->type == QRT_I64 || x->type == QRT_I32;
}

static inline size_t element_bytes(const qrt_operand *x)
{
    if (x->type == QRT_F32 || x->type == QRT_I32 || x->type == QRT_U32)
        return sizeof(int32_t);
    if (x->type == QRT_I64 || x->type == QRT_U64 || x->type == QRT_F64)
        return sizeof(int64_t);
    return is_byte(x) || x->type == QRT_BOOL ? 1 : sizeof(int16_t);
}

/* Element `i` of aligned int64 or int32 data. */
static inline int64_t index_at(const void *data, qrt_type type, size_t i)
{
    return type == QRT_I64 ? ((const int64_t *)data)[i] : ((const int32_t *)data)[i];
}

static inline bool is_op(const qrt_node *node, const char *op)
{
    return strcmp(node->op, op) == 0;
}

static inline bool is_integer_list(const qrt_operand *x)
{
    return x->constant && x->rank == 1 && is_index_type(x);
}

/* Returns element `index` of a constant integer list, or `absent` if `list` is NULL. */
int64_t integer_at(const qrt_operand *list, size_t index, int64_t absent);

static inline size_t axis_of(const qrt_operand *x, int64_t axis)
{
    return (size_t)(axis < 0 ? axis + (int64_t)x->rank : axis);
}

/* What the profile shows as the precision of a step that works on `x`. */
const char *precision_of(const qrt_operand *x);

/* Reads a constant scalar input. An absent input leaves `number` as is; any other gives false. */
bool read_scalar(const qrt_node *node, size_t index, float *number);

/* Returns a text attribute's index in `choices`, or `count`. The default is the first choice. */
size_t text_choice(const qrt_node *node, const char *name, const char *const *choices,
                   size_t count);

#endif
