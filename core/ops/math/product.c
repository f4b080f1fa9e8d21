#include "core/ops/math/product.h"

#include "core/ops/kernel.h"

matrix matrix_of(const tensor *t, int64_t rows, int64_t columns, bool transposed)
{
    return transposed ? (matrix){t, 0, 1, rows} : (matrix){t, 0, columns, 1};
}

static void load(const matrix *m, span s, float *to)
{
    const tensor *t = m->elements;
    int64_t start = matrix_at(m, s.row, s.column), step = m->column_stride;
    if (t->type == QRT_F32)
        for (int64_t i = 0; i < s.count; i++)
            to[i] = ((const float *)t->data)[start + i * step];
    else if (t->type == QRT_I8)
        for (int64_t i = 0; i < s.count; i++)
            to[i] = ((const int8_t *)t->data)[start + i * step];
    else
        for (int64_t i = 0; i < s.count; i++)
            to[i] = (float)real_at(t, start + i * step);
}

/* `right` is `depth` rows of TILE_COLUMNS. */
static void add_row(const float *left, const float *right, int64_t depth, double *totals)
{
    enum { HELD = 32 }; /* sums that fit in the registers of any vector unit */
    for (int first = 0; first < TILE_COLUMNS; first += HELD) {
        float sums[HELD] = {0};
        for (int64_t k = 0; k < depth; k++)
            for (int j = 0; j < HELD; j++)
                sums[j] += left[k] * right[k * TILE_COLUMNS + first + j];
        for (int j = 0; j < HELD; j++)
            totals[first + j] += sums[j];
    }
}

static void multiply_tile(const product *p, int64_t row, int64_t column)
{
    int64_t rows = least_int(TILE_ROWS, p->rows - row);
    int64_t columns = least_int(TILE_COLUMNS, p->columns - column);
    double totals[TILE_ROWS][TILE_COLUMNS] = {0};
    float left[TILE_DEPTH], right[TILE_DEPTH * TILE_COLUMNS] = {0};
    for (int64_t first = 0; first < p->depth; first += TILE_DEPTH) {
        int64_t depth = least_int(TILE_DEPTH, p->depth - first);
        for (int64_t k = 0; k < depth; k++) {
            span s = {first + k, column, columns};
            load(&p->right, s, &right[k * TILE_COLUMNS]);
            if (p->adjust_right)
                p->adjust_right(p, s, &right[k * TILE_COLUMNS]);
        }
        for (int64_t i = 0; i < rows; i++) {
            span s = {row + i, first, depth};
            load(&p->left, s, left);
            if (p->adjust_left)
                p->adjust_left(p, s, left);
            add_row(left, right, depth, totals[i]);
        }
    }
    for (int64_t i = 0; i < rows; i++)
        p->store(p, (span){row + i, column, columns}, totals[i]);
}

void product_run(const product *p)
{
    for (int64_t row = 0; row < p->rows; row += TILE_ROWS)
        for (int64_t column = 0; column < p->columns; column += TILE_COLUMNS)
            multiply_tile(p, row, column);
}
