/* Which nodes work on each token by itself, for the passes that compute fewer tokens.
 *
 * A tensor has rows if its first two axes are the grid's batch and sequence. A node is row-wise if
 * each row of its results depends on that same row of some inputs, and on no other row. */
#ifndef QRT_PASSES_SPECIALIZE_ROWS_H
#define QRT_PASSES_SPECIALIZE_ROWS_H

#include "core/ops/builder.h"

typedef struct row_grid {
    const dim *batch, *sequence;
} row_grid;

typedef enum row_role {
    ROLE_SHARED,    /* every row reads all of it, or it is absent */
    ROLE_ROWS,      /* it has rows */
    ROLE_POSITIONS, /* it has a row for each position, which all samples share */
    ROLE_MIXED      /* none of these, so the node is not row-wise */
} row_role;

bool has_rows(row_grid grid, const value *v);

/* Only for a row-wise node. */
row_role row_role_of(row_grid grid, const node *n, int slot);

bool is_row_wise(row_grid grid, const node *n);

/* `v`, which stands for input `slot` in ROLE_POSITIONS, with the batch axis that it may lack. */
value *with_row_axes(builder *b, const node *n, int slot, value *v);

/* A row-wise node like `n` on other rows; its results go to `results`, by their originals' ids. */
void build_on_rows(builder *b, const node *n, value *const *inputs, value **results);

/* Turns each pick of one position after an Attention into a GatherRows, whose index is made at the
 * graph's start and shared by picks of the same position. */
qrt_status gather_picked_rows(graph *g, qrt_error *error);

#endif
