/* Reading the constants and the attributes of a node. */
#ifndef QRT_CPU_OPERANDS_H
#define QRT_CPU_OPERANDS_H

#include "qrt/plugin.h"

static inline bool is_byte(const qrt_operand *x)
{
    return x->type == QRT_U8 || x->type == QRT_I8;
}

static inline bool is_integer_list(const qrt_operand *x)
{
    return x->constant && x->rank == 1 && (x->type == QRT_I64 || x->type == QRT_I32);
}

/* Returns element `index` of a constant integer list, or `absent` if `list` is NULL. */
int64_t integer_at(const qrt_operand *list, size_t index, int64_t absent);

static inline size_t axis_of(const qrt_operand *x, int64_t axis)
{
    return (size_t)(axis < 0 ? axis + (int64_t)x->rank : axis);
}

/* Reads a constant scalar input. An absent input leaves `number` as is; any other gives false. */
bool read_scalar(const qrt_node *node, size_t index, float *number);

/* Returns a text attribute's index in `choices`, or `count`. The default is the first choice. */
size_t text_choice(const qrt_node *node, const char *name, const char *const *choices,
                   size_t count);

#endif
