#include "quant/calibrate/hessian.h"

#include "core/base/order.h"
#include "quant/numeric.h"

/* Rows are multiplied this many at a time, so that the products are seldom read and written. */
enum { PENDING_ROWS = 96 };

/* The rows wanted from all the samples together. More do not improve the rounding. */
enum { WANTED_ROWS = 4096 };

static size_t padded_width(const hessian *h)
{
    return h->groups * h->blocks * h->block;
}

/* How many tiles come before row `tile_row` of a block's triangle. */
static size_t tiles_before(size_t tile_row)
{
    return tile_row * (tile_row + 1) / 2;
}

static panel_row *tile_at(const hessian *h, size_t block, size_t tile_row, size_t tile_column)
{
    return h->products +
           TILE * (block * tiles_before(h->block / TILE) + tiles_before(tile_row) + tile_column);
}

static float *pending_panel(const hessian *h, size_t feature)
{
    return h->pending + feature * PENDING_ROWS;
}

hessian *hessian_create(arena *a, size_t groups, size_t depth)
{
    hessian *h = ARENA_NEW(a, hessian, 1);
    const size_t blocks = (depth + MAX_BLOCK - 1) / MAX_BLOCK;
    *h =
        (hessian){groups, depth, TILE * tiles_for((depth + blocks - 1) / blocks), .blocks = blocks};
    h->origin = ARENA_NEW(a, float, padded_width(h));
    h->sums = ARENA_NEW(a, double, padded_width(h));
    h->pending = ARENA_NEW(a, float, (padded_width(h) * PENDING_ROWS));
    h->products = ARENA_NEW(a, panel_row, (groups * blocks * TILE * tiles_before(h->block / TILE)));
    h->row = ARENA_NEW(a, float, (groups * depth));
    return h;
}

/* ---- Adding ---- */

static void centre_panel(const hessian *h, size_t feature, size_t rows)
{
    float *panel = pending_panel(h, feature), *origin = h->origin + feature;
    for (size_t r = 0; h->rows <= PENDING_ROWS && r < rows; r++)
        for (size_t i = 0; i < TILE; i++)
            origin[i] += panel[r * TILE + i] / (float)rows;
    float shift[TILE], sums[TILE] = {0};
    memcpy(shift, origin, sizeof shift);
    for (size_t r = 0; r < rows; r++)
        for (size_t i = 0; i < TILE; i++)
            sums[i] += panel[r * TILE + i] -= shift[i];
    for (size_t i = 0; i < TILE; i++)
        h->sums[feature + i] += sums[i];
}

static void flush(const hessian *h, size_t rows)
{
    for (size_t block = 0; block < h->groups * h->blocks; block++) {
        const size_t first = block * h->block;
        for (size_t i = 0; i < h->block / TILE; i++) {
            centre_panel(h, first + i * TILE, rows);
            for (size_t j = 0; j <= i; j++)
                tile_add_products(tile_at(h, block, i, j), pending_panel(h, first + i * TILE),
                                  pending_panel(h, first + j * TILE), rows);
        }
    }
}

void hessian_add_row(hessian *h, const float *row)
{
    const size_t at = h->rows++ % PENDING_ROWS;
    for (size_t group = 0; group < h->groups; group++, row += h->depth) {
        const size_t first = group * h->blocks * h->block;
        size_t k = 0;
        for (; k + TILE <= h->depth; k += TILE)
            memcpy(pending_panel(h, first + k) + at * TILE, row + k, sizeof(panel_row));
        if (k < h->depth)
            memcpy(pending_panel(h, first + k) + at * TILE, row + k, (h->depth - k) * sizeof *row);
    }
    if (at + 1 == PENDING_ROWS)
        flush(h, PENDING_ROWS);
}

void hessian_finish(hessian *h)
{
    if (h->rows % PENDING_ROWS)
        flush(h, h->rows % PENDING_ROWS);
}

/* ---- Reading ---- */

double hessian_mean(const hessian *h, size_t feature)
{
    const size_t at = feature / h->depth * h->blocks * h->block + feature % h->depth;
    return h->origin[at] + h->sums[at] / (double)h->rows;
}

void hessian_read_block(const hessian *h, size_t index, bool centred, float *matrix)
{
    float offsets[MAX_BLOCK] = {0}, means[MAX_BLOCK] = {0};
    const size_t size = h->block;
    for (size_t i = 0; i < size; i++) {
        offsets[i] = (float)(h->sums[index * size + i] / (double)h->rows);
        means[i] = centred ? 0 : h->origin[index * size + i] + offsets[i];
    }
    const float share = 1 / (float)h->rows;
    for (size_t row = 0; row < size; row += TILE) {
        for (size_t column = 0; column <= row; column += TILE) {
            panel_row *tile = tile_at(h, index, row / TILE, column / TILE);
            for (size_t i = row; i < row + TILE; i++)
                for (size_t j = column; j < column + TILE; j++)
                    matrix[i * size + j] = matrix[j * size + i] =
                        tile[i - row][j - column] * share - offsets[i] * offsets[j] +
                        means[i] * means[j];
        }
    }
}

/* ---- Choosing rows ---- */

row_picker row_picker_start(size_t sample, size_t samples, size_t rows)
{
    samples = samples > sample ? samples : sample + 1;
    return (row_picker){(WANTED_ROWS + samples - 1) / samples, rows, random_number(sample)};
}

/* Selection sampling: every subset of the wanted size is as likely as any other. */
bool row_picker_takes(row_picker *p)
{
    const bool takes = p->wanted && p->left && random_number(p->state++) % p->left < p->wanted;
    p->wanted -= takes;
    p->left -= p->left > 0;
    return takes;
}
