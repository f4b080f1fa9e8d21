/* A column's errors e cost e' H e. With H = L L', that is the sum over k of
 * (L[k][k] e[k] + the sum over j > k of L[j][k] e[j])^2. So the weights are rounded from the last
 * to the first, each to the integer that makes its own term least. The features are first sorted so
 * that those with the most variance are rounded first, while many others are left to make up for
 * them. Each block of the Hessian is a problem of its own. */
#include "quant/weights.h"

#include "core/base/order.h"
#include "quant/calibrate/statistics.h"
#include "quant/numeric.h"
#include "quant/parallel.h"

#include <stdlib.h>

/* Damping shrinks the correlations, as if each feature had noise of this fraction of its variance.
 * The second term is multiplied by features / sampled rows: few rows show spurious correlations. */
#define LEAST_DAMPING 0.01
#define DAMPING_FOR_FEW_ROWS 0.25

/* Each feature also gets noise of this fraction of the median variance, and more with few rows. A
 * feature that was nearly zero in calibration would otherwise absorb any error, and may grow
 * later. */
#define QUIET_VARIANCE 0.01

/* The fraction of the weights' error that remains when the Hessian has seen enough rows. */
#define LEAST_ERROR_LEFT 0.15

double compensation_leaves(const hessian *h)
{
    if (!h || h->rows <= h->block)
        return 1;
    return LEAST_ERROR_LEFT + (1 - LEAST_ERROR_LEFT) * pow((double)h->block / (double)h->rows, 2);
}

typedef struct feature {
    double variance; /* of the pre-scaled input, damped */
    size_t index;    /* in the block */
} feature;

typedef struct block_rounding {
    const matrix *weight;
    const weight_rounding *how;
    const int8_matrix *result;
    size_t size;                  /* of the Hessian's blocks */
    size_t first_row, rows;       /* of the weight, for this block */
    size_t first_column, columns; /* likewise */
    feature *order;
    float *covariances; /* [size][size], in the block's own order */
    float *factor;      /* L', of the correlations, as panels of `size` rows */
    float *feedback;    /* L[j][k] / L[k][k] of the covariances, as panels */
} block_rounding;

static float *panel_of(float *panels, size_t size, size_t first_column)
{
    return panels + first_column * size;
}

/* ---- The Cholesky factor ---- */

static int least_variance_first(const void *left, const void *right)
{
    const feature *a = left, *b = right;
    const int order = doubles_ascending(&a->variance, &b->variance);
    return order ? order : (a->index > b->index) - (a->index < b->index);
}

/* Sorts the features by variance, and sets `units` to the multipliers that turn covariances into
 * correlations. Padding and features whose variance overflowed get 0, and so no compensation. */
static void sort_features(arena *a, const block_rounding *b, const float *pre_scale, float *units)
{
    double *variances = ARENA_NEW(a, double, b->rows);
    for (size_t k = 0; k < b->rows; k++) {
        const double variance = b->covariances[k * b->size + k] * pow(pre_scale[k], 2);
        variances[k] = isfinite(variance) ? fmax(variance, 0) : 0;
    }
    const double damping =
        LEAST_DAMPING + DAMPING_FOR_FEW_ROWS * (double)b->rows / (double)b->how->hessian->rows;
    const double quiet =
        (QUIET_VARIANCE + damping * damping) * median_of_positive(a, variances, b->rows);
    for (size_t k = 0; k < b->size; k++)
        b->order[k] = (feature){k < b->rows ? variances[k] * (1 + damping) + quiet : 0, k};
    qsort(b->order, b->rows, sizeof *b->order, least_variance_first);
    for (size_t k = 0; k < b->rows; k++) {
        const size_t index = b->order[k].index;
        units[k] =
            variances[index] > 0 ? (float)(pre_scale[index] / sqrt(b->order[k].variance)) : 0;
    }
}

/* Loads the correlations' tile at (`row`, `column`), minus the factor's earlier rows' terms. */
static void load_remainder(const block_rounding *b, const float *units, size_t row, size_t column,
                           panel_row *tile)
{
    tile_add_products(memset(tile, 0, TILE * sizeof *tile), panel_of(b->factor, b->size, row),
                      panel_of(b->factor, b->size, column), row);
    for (size_t i = 0; i < TILE; i++) {
        const float *covariances = b->covariances + b->order[row + i].index * b->size;
        for (size_t j = 0; j < TILE; j++) {
            const float covariance = covariances[b->order[column + j].index];
            const float correlation = clamp(covariance * units[row + i] * units[column + j], -1, 1);
            const bool known = units[row + i] != 0 && units[column + j] != 0;
            tile[i][j] = (row + i == column + j ? 1 : known ? correlation : 0) - tile[i][j];
        }
    }
}

/* Cholesky factorization, one row of tiles at a time. Damping keeps each pivot above `least_pivot`,
 * which therefore only guards against rounding errors. */
static void factorize(const block_rounding *b, const float *units)
{
    const float least_pivot = (float)LEAST_DAMPING / 2;
    for (size_t row = 0; row < b->size; row += TILE) {
        panel_row *diagonal = (panel_row *)panel_of(b->factor, b->size, row) + row;
        float inverses[TILE];
        for (size_t column = row; column < b->size; column += TILE) {
            panel_row *tile = (panel_row *)panel_of(b->factor, b->size, column) + row;
            load_remainder(b, units, row, column, tile);
            for (size_t i = 0; i < TILE; i++) {
                if (column == row) {
                    tile[i][i] = larger(tile[i][i], least_pivot);
                    inverses[i] = 1 / sqrtf(tile[i][i]);
                }
                panel_row solved;
                for (size_t j = 0; j < TILE; j++)
                    solved[j] = tile[i][j] *= inverses[i];
                for (size_t below = i + 1; below < TILE; below++) {
                    const float share = diagonal[i][below];
                    for (size_t j = 0; j < TILE; j++)
                        tile[below][j] -= share * solved[j];
                }
            }
        }
    }
}

static void find_feedback(arena *a, const block_rounding *b)
{
    float *deviations = ARENA_NEW(a, float, b->size);
    const double largest = b->order[b->rows - 1].variance;
    for (size_t k = 0; largest > 0 && k < b->rows; k++)
        deviations[k] = (float)sqrt(b->order[k].variance / largest);
    for (size_t k = 0; k < b->size; k++) {
        const size_t lane = k % TILE, first = k - lane;
        const float own = panel_of(b->factor, b->size, first)[k * TILE + lane] * deviations[k];
        const float inverse = own > FLT_MIN ? 1 / own : 0;
        float *column = panel_of(b->feedback, b->size, first) + lane;
        for (size_t j = k + 1; j < b->size; j++) {
            const float shared = panel_of(b->factor, b->size, j - j % TILE)[k * TILE + j % TILE];
            column[j * TILE] = shared * deviations[j] * inverse;
        }
    }
}

/* ---- Rounding ---- */

/* The columns that one task rounds: TILE of them, or the last few of a group. */
typedef struct band {
    size_t first, count;
    panel_row least, greatest;   /* the integer range, relative to the zero point */
    panel_row errors[MAX_BLOCK]; /* in steps; until a row is rounded, its exact values */
} band;

static void load_band(const block_rounding *b, band *part)
{
    const float greatest = (float)weight_limit(b->how->form);
    panel_row inverses = {0};
    for (size_t n = 0; n < TILE; n++) {
        const float zero_point =
            n < part->count ? (float)b->result->zero_points[part->first + n] : 0;
        inverses[n] = n < part->count ? 1 / b->result->scales[part->first + n] : 0;
        part->least[n] = -greatest - zero_point;
        part->greatest[n] = greatest - zero_point;
    }
    memset(part->errors, 0, b->size * sizeof *part->errors);
    for (size_t k = 0; k < b->rows; k++) {
        const size_t row = b->first_row + b->order[k].index;
        const float *exact = b->weight->data + row * b->weight->columns + part->first;
        for (size_t n = 0; n < part->count; n++)
            part->errors[k][n] = exact[n] * inverses[n];
    }
}

static void round_row(const block_rounding *b, band *part, size_t k, const float *shifts)
{
    panel_row levels;
    for (size_t n = 0; n < TILE; n++) {
        const float wanted = part->errors[k][n] + shifts[n];
        levels[n] = nearest_integer(clamp(wanted, part->least[n], part->greatest[n]));
        part->errors[k][n] -= levels[n];
    }
    const size_t row = b->first_row + b->order[k].index;
    int8_t *restrict integers = b->result->data + row * b->result->columns + part->first;
    const int32_t *zero_points = b->result->zero_points + part->first;
    for (size_t n = 0; n < part->count; n++)
        integers[n] = (int8_t)((int32_t)levels[n] + zero_points[n]);
}

static void round_band(void *context, size_t index)
{
    const block_rounding *b = context;
    band part;
    part.first = b->first_column + index * TILE;
    part.count = least_size(b->columns - index * TILE, TILE);
    load_band(b, &part);
    for (size_t end = TILE * tiles_for(b->rows), done = end; end > 0; end -= TILE) {
        const size_t first = end - TILE;
        const float *feedback = panel_of(b->feedback, b->size, first);
        panel_row shifts[TILE] = {0};
        tile_add_products(shifts, feedback + end * TILE, (float *)(part.errors + end), done - end);
        for (size_t k = least_size(end, b->rows); k-- > first;) {
            round_row(b, &part, k, shifts[k - first]);
            for (size_t i = 0; i < k - first; i++)
                for (size_t n = 0; n < TILE; n++)
                    shifts[i][n] += feedback[k * TILE + i] * part.errors[k][n];
        }
    }
}

void round_compensated(arena *scratch, qrt_team *team, const matrix *weight,
                       const weight_rounding *how, const int8_matrix *rounded)
{
    const hessian *h = how->hessian;
    const size_t size = h->block;
    block_rounding b = {weight,
                        how,
                        rounded,
                        size,
                        .columns = weight->columns / h->groups,
                        .order = ARENA_NEW(scratch, feature, size),
                        .covariances = ARENA_NEW(scratch, float, (size * size)),
                        .factor = ARENA_NEW(scratch, float, (size * size))};
    b.feedback = b.covariances; /* the covariances are no longer needed by then */
    for (size_t index = 0; index < h->groups * h->blocks; index++) {
        const size_t group = index / h->blocks;
        b.first_row = index % h->blocks * size;
        if (b.first_row >= h->depth)
            continue;
        b.rows = least_size(h->depth - b.first_row, size);
        b.first_column = group * b.columns;
        arena *a = arena_create(scratch);
        float *units = ARENA_NEW(a, float, size);
        hessian_read_block(h, index, how->mean_is_corrected, b.covariances);
        sort_features(a, &b, how->pre_scale + group * h->depth + b.first_row, units);
        factorize(&b, units);
        find_feedback(a, &b);
        arena_destroy(a);
        parallel_for(team, tiles_for(b.columns), round_band, &b);
    }
}
