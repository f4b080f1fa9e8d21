/* Weighted sums of rows that are read in place: interpolation, and products of matrices. */
#ifndef QRT_CPU_WEIGHTED_SUMS_H
#define QRT_CPU_WEIGHTED_SUMS_H

#include "kernels/generic/emit.h"
#include "kernels/tensors.h"

/* ---- Interpolation ---- */

static void interpolate_numbers(const float *x, size_t stride, const taps *points, size_t count,
                                float *y)
{
    for (size_t p = 0; p < count; p++) {
        const taps t = points[p];
        const float *from = x + t.first * stride;
        float sum = from[0] * t.weights[0];
        for (size_t k = 1; k < t.count; k++)
            sum += from[k * stride] * t.weights[k];
        y[p] = sum;
    }
}

static void interpolate(const float *x, size_t stride, size_t columns, const taps *points,
                        size_t count, float *y)
{
    if (columns == 1) {
        interpolate_numbers(x, stride, points, count, y);
        return;
    }
    for (size_t p = 0; p < count; p++, y += columns) {
        const taps t = points[p];
        const float *from = x + t.first * stride;
        FOR_VECTORS(columns, {
            floats sum = load_some(from + i, n) * t.weights[0];
            for (size_t k = 1; k < t.count; k++)
                sum += load_some(from + k * stride + i, n) * t.weights[k];
            store_first(y + i, n, sum);
        });
    }
}

static void blend_lines(const float *const *lines, const float *weights, size_t line_count,
                        bool resume, size_t count, float *y)
{
    const float *from[MOST_BLENDED];
    floats factors[MOST_BLENDED];
    UNROLL (k, MOST_BLENDED) {
        from[k] = lines[smaller(k, line_count - 1)];
        factors[k] = splat(weights[smaller(k, line_count - 1)]);
    }
    FOR_VECTORS(count, {
        floats sum = resume ? load_some(y + i, n) : splat(-0.0F);
        UNROLL (k, MOST_BLENDED)
            if (k < line_count)
                sum = mul_add(load_some(from[k] + i, n), factors[k], sum);
        store_first(y + i, n, sum);
    });
}

/* ---- Products ---- */

/* The part of a product that stays in registers. Its last vector has `lanes` lanes in use. */
typedef struct product_tile {
    size_t rows, vectors, lanes;
} product_tile;

INLINE void multiply_tile(product_tile t, matrix a, matrix b, bool resume, float *y,
                          size_t y_stride)
{
    floats sums[TILE_ROWS][PANEL_VECTORS];
    UNROLL (r, t.rows)
        UNROLL (v, t.vectors)
            sums[r][v] = resume ? load_some(y + r * y_stride + v * LANES,
                                            v + 1 == t.vectors ? t.lanes : LANES)
                                : splat(0);
    for (size_t k = 0; k < b.rows; k++) {
        floats right[PANEL_VECTORS];
        UNROLL (v, t.vectors)
            right[v] =
                load_some(b.x + k * b.stride + v * LANES, v + 1 == t.vectors ? t.lanes : LANES);
        UNROLL (r, t.rows)
            UNROLL (v, t.vectors)
                sums[r][v] = mul_add(splat(a.x[r * a.stride + k]), right[v], sums[r][v]);
    }
    UNROLL (r, t.rows)
        UNROLL (v, t.vectors)
            store_first(y + r * y_stride + v * LANES, v + 1 == t.vectors ? t.lanes : LANES,
                        sums[r][v]);
}

/* Multiplies by the columns of b from `column` on that fill `vectors` vectors. */
INLINE void multiply_panel(size_t vectors, size_t lanes, matrix a, matrix b, size_t column,
                           bool resume, float *y, size_t y_stride)
{
    const float *first = a.x;
    b.x += column;
    for (size_t row = 0, rows; row < a.rows; row += rows) {
        float *to = y + row * y_stride + column;
        a.x = first + row * a.stride;
        rows = a.rows - row >= TILE_ROWS ? TILE_ROWS : smaller(a.rows - row, 2);
        if (rows == TILE_ROWS)
            multiply_tile((product_tile){TILE_ROWS, vectors, lanes}, a, b, resume, to, y_stride);
        else if (rows == 2)
            multiply_tile((product_tile){2, vectors, lanes}, a, b, resume, to, y_stride);
        else
            multiply_tile((product_tile){1, vectors, lanes}, a, b, resume, to, y_stride);
    }
}

static void multiply_matrices(matrix a, matrix b, bool resume, float *y, size_t y_stride)
{
    size_t column = 0;
    for (; column + PANEL_VECTORS * LANES <= b.columns; column += PANEL_VECTORS * LANES)
        multiply_panel(PANEL_VECTORS, LANES, a, b, column, resume, y, y_stride);
    for (; PANEL_VECTORS > 2 && column + 2 * LANES <= b.columns; column += 2 * LANES)
        multiply_panel(2, LANES, a, b, column, resume, y, y_stride);
    for (; column < b.columns; column += LANES)
        multiply_panel(1, smaller(b.columns - column, LANES), a, b, column, resume, y, y_stride);
}

static void multiply_vector(matrix a, const float *v, float *y)
{
    for (size_t row = 0; row < a.rows; row++) {
        const float *x = a.x + row * a.stride;
        floats sums = splat(0);
        FOR_VECTORS(a.columns, sums = mul_add(load_some(x + i, n), load_some(v + i, n), sums));
        y[row] = sum_of_lanes(sums);
    }
}

#endif
