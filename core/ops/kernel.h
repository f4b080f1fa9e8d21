/* Helpers for reference kernels. The kernels compute floats in double and integers in int64, and
 * round or wrap to the tensor's type when they store. */
#ifndef QRT_OPS_KERNEL_H
#define QRT_OPS_KERNEL_H

#include "core/base/order.h"
#include "core/ops/op.h"

/* ---- Elements, with the common types inline ---- */

static inline double real_at(const tensor *t, int64_t index)
{
    if (t->type == QRT_F32)
        return ((const float *)t->data)[index];
    return element_real(t->data, t->type, index);
}

static inline int64_t integer_at(const tensor *t, int64_t index)
{
    if (t->type == QRT_I64)
        return ((const int64_t *)t->data)[index];
    if (t->type == QRT_BOOL)
        return ((const uint8_t *)t->data)[index] != 0;
    return element_integer(t->data, t->type, index);
}

static inline void set_real(const tensor *t, int64_t index, double number)
{
    if (t->type == QRT_F32)
        ((float *)t->data)[index] = (float)number;
    else if (t->type == QRT_BOOL)
        ((uint8_t *)t->data)[index] = number != 0;
    else
        element_set_real(t->data, t->type, index, number);
}

static inline void set_integer(const tensor *t, int64_t index, int64_t number)
{
    if (t->type == QRT_I64)
        ((int64_t *)t->data)[index] = number;
    else if (t->type == QRT_BOOL)
        ((uint8_t *)t->data)[index] = number != 0;
    else
        element_set_integer(t->data, t->type, index, number);
}

static inline int64_t wrapping_add(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a + (uint64_t)b);
}

static inline int64_t wrapping_sub(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a - (uint64_t)b);
}

static inline int64_t wrapping_mul(int64_t a, int64_t b)
{
    return (int64_t)((uint64_t)a * (uint64_t)b);
}

/* Unlike fmin and fmax, these propagate NaN. */
double smaller_real(double a, double b);
double larger_real(double a, double b);

float dot_product(const float *a, const float *b, int64_t count);

/* Copies `count` elements between tensors of one type. */
void copy_elements(const tensor *to, int64_t to_index, const tensor *from, int64_t from_index,
                   int64_t count);

/* ---- Inputs and axes ---- */

/* NULL if absent. */
const tensor *optional_input(const kernel_call *call, int slot);

/* Makes a negative axis count from the front. The shape rule has already checked its range. */
static inline int axis_from_front(int64_t axis, int rank)
{
    return (int)(axis < 0 ? axis + rank : axis);
}

/* Reads element `at` of `indices`, and checks it against `bound`. Negatives count from the end. */
qrt_status read_index(const tensor *indices, int64_t at, int64_t bound, int64_t *index,
                      qrt_error *error);

/* The product of the extents from `first` up to `end`. */
int64_t extent_product(const tensor *t, int first, int end);

static inline int64_t axis_stride(const tensor *t, int axis)
{
    return extent_product(t, axis + 1, t->rank);
}

/* The lines of a tensor along one axis: `count` lines of `length` elements, `step` apart. */
typedef struct lines {
    int64_t count, length, step;
} lines;

/* `count` is 0 for an empty tensor. */
lines lines_along(const tensor *t, int axis);

static inline int64_t line_start(const lines *l, int64_t line)
{
    return line / l->step * l->step * l->length + line % l->step;
}

/* ---- Strided iteration ---- */

enum { WALK_OPERANDS = 3, WALK_AXES = 2 * QRT_MAX_RANK };

/* Iterates over a shape in row-major order, one innermost run at a time, and tracks the matching
 * offset in up to three strided operands. A zeroed walk visits one position.
 *
 *     while (walk_next(&w))
 *         for (int64_t i = 0; i < w.length; i++)
 *             y[w.position + i] = x[walk_at(&w, 0, i)]; */
typedef struct walk {
    int64_t position, length; /* of the current run */
    int64_t offset[WALK_OPERANDS], step[WALK_OPERANDS];
    int rank;
    bool empty, started;
    struct walk_axis {
        int64_t extent, index, stride[WALK_OPERANDS];
    } axes[WALK_AXES];
} walk;

#define STRIDES(...) ((const int64_t[WALK_OPERANDS]){__VA_ARGS__})

/* Appends an axis, which becomes the innermost. */
void walk_add_axis(walk *w, int64_t extent, const int64_t stride[WALK_OPERANDS]);

/* A walk over `shape`, with operands that broadcast to it. Any operand may be NULL. */
walk broadcast_walk(const tensor *shape, const tensor *a, const tensor *b, const tensor *c);

/* Moves to the first or the next run. Returns false at the end; the next call starts over. */
bool walk_next(walk *w);

static inline int64_t walk_at(const walk *w, int operand, int64_t i)
{
    return w->offset[operand] + i * w->step[operand];
}

/* Fills `to` with the elements of `from` that operand 0 visits, counting from `start`. */
void copy_walk(const tensor *to, const tensor *from, int64_t start, walk *w);

#endif
