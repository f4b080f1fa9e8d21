/* An op along one axis sees its input as [outer, length, inner]. If `inner` is 1, it works on rows
 * of `length` elements. Otherwise it works on columns, a block of them at a time, with a vector
 * lane for each column. Short rows are transposed into columns, since they would not fill a vector.
 */
#ifndef QRT_CPU_STEPS_AXIS_LINES_H
#define QRT_CPU_STEPS_AXIS_LINES_H

#include "kernels/tensors.h"
#include "lower.h"

enum { SHORT_ROW = 16 };

typedef struct lines {
    size_t outer, length, inner;
} lines;

static inline lines lines_along(const worker *w, const qrt_operand *x, size_t axis)
{
    return (lines){elements_in(w, x, 0, axis), extent(w, x->dims[axis]),
                   elements_in(w, x, axis + 1, x->rank)};
}

/* The number of elements in axes [axis, end), or 0 if that is not fixed. The choice of a kernel
 * goes by this, so that a sample's result does not change with the extents of its batch. */
static inline size_t fixed_elements(const qrt_operand *x, size_t axis, size_t end)
{
    size_t count = 1;
    for (; axis < end; axis++)
        count *= x->shape[axis] > 0 ? (size_t)x->shape[axis] : 0;
    return count;
}

/* How many columns to take at a time: fewer if they are long, so that they stay in the cache. */
static inline size_t columns_at_once(size_t length)
{
    return length > MOST_COLUMNS ? STRIP_COLUMNS : MOST_COLUMNS;
}

typedef struct transposed_rows {
    _Alignas(CACHE_LINE) float columns[SHORT_ROW][MOST_COLUMNS];
} transposed_rows;

/* Turns up to MOST_COLUMNS short rows into columns. */
static inline matrix as_columns(const worker *w, matrix m, transposed_rows *to)
{
    w->kernels->transpose(m.x, m.stride, m.rows, m.columns, (float *)to->columns, MOST_COLUMNS);
    return (matrix){(float *)to->columns, m.columns, m.rows, MOST_COLUMNS};
}

#endif
