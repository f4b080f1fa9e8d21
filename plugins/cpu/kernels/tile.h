/* The GEMM micro-kernel of Linear and Attention: a tile of a few rows of A times packed panels of
 * B.
 *
 * The depth (K) is consumed in k-steps, which the code calls `steps`. A k-step is four bytes of
 * each row of A (one, two or four elements) and as many elements of each column of B. B is a series
 * of panels laid out as [k-step][column][element], each `panel_columns` wide; the last may be half
 * that. Sums always accumulate in k-step order, so they do not depend on the tile's shape. */
#ifndef QRT_CPU_TILE_H
#define QRT_CPU_TILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { TILE_ROWS = 6, STEP_BYTES = 4, CACHE_LINE = 64 };

enum { LOCALITY_L2 = 2 }; /* __builtin_prefetch's locality for the L2 cache */

typedef enum tile_kind {
    TILE_BYTES,   /* quantized values in 0..255 times int8, summed exactly in int32 */
    TILE_INT16,   /* int16 times int16, summed exactly in int32 */
    TILE_FLOATS,  /* float times float, summed in float */
    TILE_WIDENED, /* float times int8; the same sums as TILE_FLOATS on converted weights */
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
    bool resume;        /* add to `sums` instead of overwriting them */
    /* Memory to prefetch during the multiplication. It is never read and need not be mapped, but an
     * unmapped address costs a page walk each time: to prefetch nothing, name cached memory. */
    uintptr_t prefetch;
    size_t prefetch_stride; /* bytes to prefetch for each k-step of each panel */
} tile;

typedef struct tile_set {
    size_t panel_columns;
    size_t column_multiple;
    size_t prefetch_bytes; /* the largest useful prefetch_stride */
    /* Bytes per element of A in TILE_BYTES: 1, or 2 if quantized values are stored as int16. */
    size_t quantized_bytes;
    /* Subtracted from each element of A before multiplying: 128 if the instruction takes only
     * signed bytes, else 0. The zero point that is left to correct in the sums is that much
     * smaller. */
    int32_t quantized_offset;
    /* Pure functions that touch only the rows and columns given. Nothing need be aligned. */
    void (*multiply[TILE_KINDS])(const tile *t);
    /* Converts a whole TILE_WIDENED panel to floats, subtracting each column's zero point. */
    void (*widen)(const int8_t *panel, size_t steps, const int32_t *zero_points, float *to);
} tile_set;

extern const tile_set tiles_portable, tiles_avx2, tiles_avx_vnni, tiles_avx512, tiles_avx512_vnni,
    tiles_neon_dot;

#endif
