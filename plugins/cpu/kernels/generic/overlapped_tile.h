/* A tile of INT8 products with the epilogue of the tile before it spread among its k-steps. The
 * products occupy only the pipes that multiply, and store nothing, so the epilogue's other
 * arithmetic and its cache misses then cost almost no time.
 *
 * For instruction sets whose panel is a whole strip. Include a products.h first. */
#ifndef QRT_CPU_OVERLAPPED_TILE_H
#define QRT_CPU_OVERLAPPED_TILE_H

#include "kernels/generic/epilogue.h"
#include "kernels/generic/tile_steps.h"

_Static_assert((int)PANEL_COLUMNS == (int)STRIP_COLUMNS && (int)GROUP_LANES == (int)STRIP_COLUMNS,
               "a row of a strip is one panel and one group");

INLINE void finish_row(const epilogue *e, const int32_t *sums, size_t row, size_t column)
{
    if (e->activation == UNARY_NONE)
        finish_group(e, UNARY_NONE, sums, row, column);
    else if (e->activation == UNARY_RELU)
        finish_group(e, UNARY_RELU, sums, row, column);
    else if (e->activation == UNARY_GELU)
        finish_group(e, UNARY_GELU, sums, row, column);
    else
        finish_group(e, UNARY_GELU_ROUGH, sums, row, column);
}

/* The next weights are prefetched twice: into L2, and this many bytes later into L1. Zen 5 drops
 * some prefetches into L2, and on Intel's cores one into L1 holds a scarce buffer until it ends. */
enum { PREFETCH_LAG = 2048 };

/* The k-steps are taken two at a time, in one run after each of the `done_rows`. */
INLINE void overlap_rows(size_t rows, const tile *t, const epilogue *e, const int32_t *done,
                         size_t row, size_t done_rows, size_t column)
{
    const size_t a_stride = t->a_stride, prefetch_stride = t->prefetch_stride;
    const size_t b_step = PANEL_VECTORS * vector_bytes(TILE_BYTES), runs = larger(done_rows, 1);
    const size_t run_bytes = (uint32_t)(t->steps / 2) / (uint32_t)runs * 2 * STEP_BYTES;
    const char *a = t->a, *b = t->b;
    const char *const end = a + t->steps / 2 * 2 * STEP_BYTES;
    uintptr_t ahead = t->prefetch;
    accumulator sums[TILE_ROWS][PANEL_VECTORS];
    start_sums(rows, PANEL_VECTORS, t->resume, t->sums, STRIP_COLUMNS, sums);
    for (size_t r = 0; r < runs; r++) {
        if (done_rows)
            finish_row(e, done + r * STRIP_COLUMNS, row + r, column);
        if (done_rows && r < rows)
            prefetch_row(e, row + done_rows + r, column);
        const char *const run_end = r + 1 < runs ? a + run_bytes : end;
        do {
            prefetch_address(ahead - PREFETCH_LAG, true);
            UNROLL (i, 2) {
                prefetch_address(ahead + i * prefetch_stride, false);
                take_step(TILE_BYTES, rows, PANEL_VECTORS, a + i * STEP_BYTES, a_stride,
                          b + i * b_step, sums);
            }
            ahead += 2 * prefetch_stride;
            b += 2 * b_step;
            a += 2 * (size_t)STEP_BYTES;
        } while (a != run_end);
    }
    if (t->steps % 2)
        take_step(TILE_BYTES, rows, PANEL_VECTORS, a, a_stride, b, sums);
    store_sums(TILE_BYTES, rows, PANEL_VECTORS, sums, t->sums, STRIP_COLUMNS);
}

static void finish_and_multiply(const epilogue *e, const void *sums, size_t row, size_t rows,
                                size_t column, const tile *t)
{
    const bool overlaps = t->rows >= 4 && t->steps >= 2 * (size_t)TILE_ROWS &&
                          t->prefetch_stride <= CACHE_LINE &&
                          e->sink.width - column >= STRIP_COLUMNS &&
                          (e->activation == UNARY_NONE || e->activation == UNARY_RELU ||
                           e->activation == UNARY_GELU || e->activation == UNARY_GELU_ROUGH);
    if (!overlaps)
        finish(e, sums, row, rows, column);
    if (!overlaps || !rows)
        prefetch_epilogue(e, row + rows, t->rows, column);
    if (!overlaps) {
        TILES.multiply[TILE_BYTES](t);
    } else if (t->rows == TILE_ROWS) {
        overlap_rows(TILE_ROWS, t, e, sums, row, rows, column);
    } else if (t->rows == 5) {
        overlap_rows(5, t, e, sums, row, rows, column);
    } else {
        overlap_rows(4, t, e, sums, row, rows, column);
    }
}

#define FINISH_AND_MULTIPLY finish_and_multiply

#endif
