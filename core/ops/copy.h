/* Copies subgraphs from a source graph into a target graph, substituting inputs and extents.
 *
 * The caller maps source inputs, symbols or other values to the target's in `values` and `dims`,
 * then calls copy_value. Large constants and annotations are shared, so the source's arena must
 * outlive the copy. The first failure is kept in `builder.status`. */
#ifndef QRT_OPS_COPY_H
#define QRT_OPS_COPY_H

#include "core/ops/builder.h"

typedef struct copier {
    builder builder; /* appends to the target */
    arena *scratch;
    value **values;   /* by the source's value id: the target's value, or NULL if not yet mapped */
    const dim **dims; /* likewise, by the source's dim id */
} copier;

/* `from` must have its shapes inferred, and must not change while the copier is in use. */
copier copier_open(arena *scratch, graph *to, const graph *from, qrt_error *error);

/* Adds a copy of `input` to the target's inputs, with a new symbol for each unmapped symbol. */
value *copy_input(copier *c, const value *input);

/* Returns the target's value for `v` (NULL for NULL), copying the nodes that compute it. Fails if
 * they depend on an input or a symbol that has not been mapped. */
value *copy_value(copier *c, const value *v);

void copy_properties(graph *to, const graph *from);

#endif
