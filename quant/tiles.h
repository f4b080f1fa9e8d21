/* The one matrix product that the quantizer needs, on square tiles of floats.
 *
 * A panel is TILE columns of a matrix, stored row after row. */
#ifndef QRT_QUANT_TILES_H
#define QRT_QUANT_TILES_H

#include <stddef.h>

enum { TILE = 16 };

typedef float panel_row[TILE];

static inline size_t tiles_for(size_t count)
{
    return (count + TILE - 1) / TILE;
}

/* sums[i][j] += the sum over r < depth of left[r][i] * right[r][j], for TILE rows of `sums`.
 * Thread-safe. */
void tile_add_products(panel_row *sums, const float *left, const float *right, size_t depth);

#endif
