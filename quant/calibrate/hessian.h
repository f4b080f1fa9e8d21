/* The covariance of a layer's inputs, which is the Hessian of its squared error in its weights.
 *
 * A row is the input of one output position: a token for a Linear, a patch for a Conv. It has
 * `groups` runs of `depth` features, and each run feeds different outputs. A run is cut into
 * blocks of at most MAX_BLOCK features, and only the covariances within a block are kept, so memory
 * and time grow with the depth and not with its square.
 *
 * The content depends on the sequence of rows alone. */
#ifndef QRT_QUANT_CALIBRATE_HESSIAN_H
#define QRT_QUANT_CALIBRATE_HESSIAN_H

#include "core/base/memory.h"
#include "quant/tiles.h"

enum { MAX_BLOCK = 1152 };

typedef struct hessian {
    size_t groups, depth;
    size_t block, blocks; /* features in a block, a multiple of TILE; blocks in a group */
    size_t rows;

    /* By feature, with each block padded to its full size. Rows are stored minus `origin`, which is
     * near their mean, so that a large mean does not cost the covariance its precision. */
    float *origin;
    double *sums;
    float *pending;      /* the rows since the last flush, as a panel for each TILE features */
    panel_row *products; /* for each block, the tiles on and below the diagonal */
    float *row;          /* groups * depth floats, in which a caller may gather a row */
} hessian;

hessian *hessian_create(arena *a, size_t groups, size_t depth);

/* Neither allocates. Call hessian_finish once, after the last row and before any reading. */
void hessian_add_row(hessian *h, const float *row);
void hessian_finish(hessian *h);

/* A feature's mean. `feature` is numbered across all the groups. Needs at least one row. */
double hessian_mean(const hessian *h, size_t feature);

/* Fills the [block, block] `matrix` with the mean products of the features of block `index`, which
 * is numbered across all the groups. With `centred`, these are the covariances. */
void hessian_read_block(const hessian *h, size_t index, bool centred, float *matrix);

/* ---- Choosing rows ---- */

/* Picks one sample's share of the rows that a Hessian needs, at random by a fixed seed. */
typedef struct row_picker {
    size_t wanted, left;
    uint64_t state;
} row_picker;

/* Starts on sample number `sample`, which has `rows` rows, of about `samples` in all. */
row_picker row_picker_start(size_t sample, size_t samples, size_t rows);

/* Whether to take the sample's next row. */
bool row_picker_takes(row_picker *p);

#endif
