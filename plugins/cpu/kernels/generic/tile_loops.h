/* The GEMM micro-kernel of tile.h, written once for every instruction set. Include first an isa.h,
 * and the products.h that tile_steps.h describes. */
#ifndef QRT_CPU_TILE_LOOPS_H
#define QRT_CPU_TILE_LOOPS_H

#include "kernels/generic/tile_steps.h"

INLINE void multiply_panel(tile_kind kind, size_t rows, size_t vectors, const tile *t,
                           size_t column)
{
    const size_t steps = t->steps, a_stride = t->a_stride, sums_stride = t->sums_stride;
    /* Several concurrent prefetch streams get more bandwidth than one. */
    const size_t lines = prefetches(kind, rows, vectors);
    const size_t prefetch_stride = divide_up(t->prefetch_stride, lines),
                 run_bytes = steps * prefetch_stride;
    const char *a = t->a;
    const char *b = (const char *)t->b + column / LANES * steps * vector_bytes(kind);
    int32_t *out = (int32_t *)t->sums + column;
    uintptr_t prefetch = t->prefetch + column / PANEL_COLUMNS * steps * t->prefetch_stride;

    accumulator sums[TILE_ROWS][PANEL_VECTORS];
    start_sums(rows, vectors, t->resume, out, sums_stride, sums);
    const char *const end = a + steps * STEP_BYTES;
    do {
        UNROLL (i, lines)
            prefetch_address(prefetch + i * run_bytes, false);
        take_step(kind, rows, vectors, a, a_stride, b, sums);
        prefetch += prefetch_stride;
        b += vectors * vector_bytes(kind);
        a += STEP_BYTES;
    } while (a != end);
    store_sums(kind, rows, vectors, sums, out, sums_stride);
}

INLINE void multiply_rows(tile_kind kind, size_t rows, const tile *t)
{
    size_t column = 0;
    for (; column + PANEL_COLUMNS <= t->columns; column += PANEL_COLUMNS)
        multiply_panel(kind, rows, PANEL_VECTORS, t, column);
    if (NARROW_VECTORS * LANES < PANEL_COLUMNS && column < t->columns)
        multiply_panel(kind, rows, NARROW_VECTORS, t, column);
}

INLINE void multiply(tile_kind kind, const tile *t)
{
    if (t->rows == TILE_ROWS)
        multiply_rows(kind, TILE_ROWS, t);
    else if (t->rows == 5)
        multiply_rows(kind, 5, t);
    else if (t->rows == 4)
        multiply_rows(kind, 4, t);
    else if (t->rows == 3)
        multiply_rows(kind, 3, t);
    else if (t->rows == 2)
        multiply_rows(kind, 2, t);
    else
        multiply_rows(kind, 1, t);
}

static void multiply_bytes(const tile *t)
{
    multiply(TILE_BYTES, t);
}

static void multiply_int16(const tile *t)
{
    multiply(TILE_INT16, t);
}

static void multiply_floats(const tile *t)
{
    multiply(TILE_FLOATS, t);
}

static void multiply_widened(const tile *t)
{
    multiply(TILE_WIDENED, t);
}

static void widen(const int8_t *panel, size_t steps, const int32_t *zero_points, float *to)
{
    ints zeros[PANEL_VECTORS];
    UNROLL (v, PANEL_VECTORS)
        zeros[v] = load_ints(zero_points + v * LANES);
    for (size_t i = 0; i < steps * PANEL_COLUMNS; i += PANEL_COLUMNS) {
        UNROLL (v, PANEL_VECTORS)
            store(to + i + v * LANES,
                  to_floats(load_bytes((const char *)panel + i + v * LANES) - zeros[v]));
    }
}

const tile_set TILES = {
    .panel_columns = PANEL_COLUMNS,
    .column_multiple = NARROW_VECTORS * LANES,
    .prefetch_bytes = PANEL_VECTORS * sizeof(ints),
    .quantized_bytes = QUANTIZED_BYTES,
    .quantized_offset = QUANTIZED_OFFSET,
    .multiply = {multiply_bytes, multiply_int16, multiply_floats, multiply_widened},
    .widen = widen,
};

#endif
