/* From a tile's sums, while they are still in the nearest cache, to what the next layer reads. */
#ifndef QRT_CPU_EPILOGUE_H
#define QRT_CPU_EPILOGUE_H

#include "kernels/generic/rows.h"

INLINE void finish_vector(const epilogue *e, unary_op activation, const int32_t *sums, size_t row,
                          size_t column, size_t count)
{
    floats v;
    if (e->scales) {
        floats scale = load(e->scales + column);
        if (e->row_scales) {
            float row_scale;
            memcpy(&row_scale, e->row_scales + row * e->row_scale_stride, sizeof row_scale);
            scale *= row_scale;
        }
        const ints exact = load_ints(sums) - load_ints(e->offsets + column);
        v = mul_add(to_floats(exact), scale, load(e->bias + column));
    } else {
        v = load(sums) + load(e->bias + column);
    }
    v = apply_unary(activation, v);
    if (e->residual)
        v += load_some(e->residual + row * e->sink.width + column, count);
    emit(&e->sink, row, column, count, v);
}

INLINE void finish_rows(const epilogue *shared, unary_op activation, const int32_t *sums,
                        size_t row, size_t rows, size_t column, size_t columns)
{
    const epilogue e = *shared; /* a copy, which the stores cannot alias */
    for (size_t r = 0; r < rows; r++)
        FOR_VECTORS(columns, finish_vector(&e, activation, sums + r * STRIP_COLUMNS + i, row + r,
                                           column + i, n));
}

static void finish(const epilogue *e, const void *sums, size_t row, size_t rows, size_t column)
{
    const size_t columns = smaller(e->sink.width - column, STRIP_COLUMNS);
    if (columns == STRIP_COLUMNS && e->activation == UNARY_NONE)
        finish_rows(e, UNARY_NONE, sums, row, rows, column, STRIP_COLUMNS);
    else if (columns == STRIP_COLUMNS && e->activation == UNARY_GELU)
        finish_rows(e, UNARY_GELU, sums, row, rows, column, STRIP_COLUMNS);
    else
        finish_rows(e, e->activation, sums, row, rows, column, columns);
}

#endif
