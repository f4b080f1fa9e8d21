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

/* Element `index` of such a list; `absent` for a NULL operand. */
int64_t integer_at(const qrt_operand *list, size_t index, int64_t absent);

static inline size_t axis_of(const qrt_operand *x, int64_t axis)
{
    return (size_t)(axis < 0 ? axis + (int64_t)x->rank : axis);
}

/* False unless the input is one constant number, or absent, which leaves `number` as it is. */
bool read_scalar(const qrt_node *node, size_t index, float *number);

/* Which of the words a text attribute is. The first is the default; `count` if it is none. */
size_t word_among(const qrt_node *node, const char *name, const char *const *words, size_t count);

#endif
