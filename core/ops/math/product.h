/* The matrix product behind MatMul, Gemm, Linear and Conv.
 *
 * Multiplies floats a tile at a time and adds the tiles' sums in double. TILE_DEPTH is small enough
 * that a tile's sum of products of 8-bit integers stays below 2^24, so integer products are exact.
 * A row's result does not depend on the other rows. */
#ifndef QRT_OPS_MATH_PRODUCT_H
#define QRT_OPS_MATH_PRODUCT_H

#include "core/base/tensor.h"

enum { TILE_ROWS = 32, TILE_COLUMNS = 64, TILE_DEPTH = 64 };

typedef struct matrix {
    const tensor *elements;
    int64_t start, row_stride, column_stride;
} matrix;

/* Views `t` as a `rows` by `columns` matrix. If `transposed`, `t` stores the transpose. */
matrix matrix_of(const tensor *t, int64_t rows, int64_t columns, bool transposed);

static inline int64_t matrix_at(const matrix *m, int64_t row, int64_t column)
{
    return m->start + row * m->row_stride + column * m->column_stride;
}

/* Consecutive elements of one row. */
typedef struct span {
    int64_t row, column, count;
} span;

typedef struct product product;
struct product {
    int64_t rows, depth, columns;
    matrix left, right;
    const void *context;
    /* Optional hooks that change an operand's elements after they are loaded. */
    void (*adjust_left)(const product *p, span s, float *elements);
    void (*adjust_right)(const product *p, span s, float *elements);
    /* Receives each element of the result once. */
    void (*store)(const product *p, span s, const double *sums);
};

void product_run(const product *p);

#endif
