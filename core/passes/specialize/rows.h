/* Finds the nodes that process each token independently, for the passes that compute fewer tokens.
 *
 * A row is one token's slice of a tensor whose first two axes are [batch, sequence]. A node is
 * row-wise if each output row depends on the same row of its inputs, and on no other row. */
#ifndef QRT_PASSES_SPECIALIZE_ROWS_H
#define QRT_PASSES_SPECIALIZE_ROWS_H

#include "core/ops/builder.h"

typedef struct token_layout {
    const dim *batch, *sequence;
} token_layout;

typedef enum row_role {
    ROLE_SHARED,    /* every output row reads the whole input, or the input is absent */
    ROLE_ROWS,      /* the input is [batch, sequence, ...] */
    ROLE_POSITIONS, /* the input has a row for each position, shared by all samples */
    ROLE_MIXED      /* none of these, so the node is not row-wise */
} row_role;

bool has_rows(token_layout layout, const value *v);

/* How the row-wise node `n` reads input `slot`. */
row_role row_role_of(token_layout layout, const node *n, int slot);

bool is_row_wise(token_layout layout, const node *n);

/* Gives `v`, the ROLE_POSITIONS input `slot` of `n`, a batch axis of 1 if it lacks one. */
value *with_row_axes(builder *b, const node *n, int slot, value *v);

/* Copies the row-wise node `n` onto `inputs`. Stores the outputs in `results`, by their old ids. */
void build_on_rows(builder *b, const node *n, value *const *inputs, value **results);

/* Replaces each Gather or Slice of one sequence position, after an Attention, with a GatherRows.
 * The row indices are computed at the start of the graph, once for each position. */
qrt_status gather_picked_rows(graph *g, qrt_error *error);

#endif
