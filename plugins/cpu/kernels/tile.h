/* The one matrix product behind Linear and Attention: a few rows of A times packed panels of B.
 *
 * The depth is walked in steps. A step takes four bytes of each row of A, which hold one, two or
 * four elements, and as many elements of each column of B. B is a series of panels, each laid out
 * as [step][column][element]; all are `panel_columns` wide, except that the last may be half that.
 * Every sum is formed in the order of the steps, so it is the same in a tile of any shape. */
#ifndef QRT_CPU_TILE_H
#define QRT_CPU_TILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TILE_ROWS = 6, STEP_BYTES = 4, CACHE_LINE = 64 };

enum { SECOND_LEVEL = 2 }; /* of the cache, for __builtin_prefetch */

typedef enum tile_kind {
    TILE_BYTES,   /* codes in 0..255 times int8, summed exactly in int32 */
    TILE_INT16,   /* int16 times int16, summed exactly in int32 */
    TILE_FLOATS,  /* float times float, summed in float */
    TILE_WIDENED, /* float times int8, with the very sums of TILE_FLOATS on those numbers */
    TILE_KINDS
} tile_kind;

typedef struct tile {
    size_t rows;    /* 1 to TILE_ROWS */
    size_t columns; /* a multiple of the tile set's `column_multiple` */
    size_t steps;   /* at least 1 */
    const void *a;
    size_t a_stride; /* in bytes */
    const void *b;
    void *sums;
    size_t sums_stride; /* in elements */
    bool resume;        /* carry on from what `sums` holds instead of from zero */
    /* Memory to pull towards the cache meanwhile. It is never read, and need not exist. With
     * nothing to fetch, name something that is cached: a bad address costs a page walk each time.
     */
    uintptr_t prefetch;
    size_t prefetch_stride; /* bytes for each step of each panel */
} tile;

typedef struct tile_set {
    size_t panel_columns;
    size_t column_multiple;
    size_t prefetch_bytes; /* the greatest prefetch_stride that is of use */
    /* Of one element of A in TILE_BYTES: 1, or 2 where codes are kept as int16. */
    size_t quantized_bytes;
    /* What every product takes from a code first: 0, or 128 where only signed bytes multiply. It
     * counts towards the zero point, of which that much less is left to take from the sums. */
    int32_t quantized_offset;
    /* Pure functions that touch only the rows and columns given. Nothing need be aligned. */
    void (*multiply[TILE_KINDS])(const tile *t);
    /* Turns a whole panel of TILE_WIDENED, less its columns' zero points, into one of floats. */
    void (*widen)(const int8_t *panel, size_t steps, const int32_t *zero_points, float *to);
} tile_set;

extern const tile_set tiles_portable, tiles_avx2, tiles_avx_vnni, tiles_avx512, tiles_avx512_vnni,
    tiles_neon_dot;

#endif
