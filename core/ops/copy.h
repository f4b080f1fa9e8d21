/* Copies parts of one graph into another, with other inputs and extents in place of its own.
 *
 * The caller says what inputs, symbols and any other values stand for, and asks for the values that
 * it wants. Large constants and annotations are shared, so the source's arena must outlast the
 * copy. As with the builder, whose status this shares, the first failure sticks. */
#ifndef QRT_OPS_COPY_H
#define QRT_OPS_COPY_H

#include "core/ops/builder.h"

typedef struct copier {
    builder builder; /* appends to the target */
    arena *scratch;
    value **values;   /* by the source's value id: its counterpart, or NULL as yet */
    const dim **dims; /* the same by dim id */
} copier;

/* `from` has its shapes inferred, and is not changed while the copier is in use. */
copier copier_open(arena *scratch, graph *to, const graph *from, qrt_error *error);

/* Adds an input like the source's. Symbols that have no counterpart get new ones. */
value *copy_input(copier *c, const value *input);

/* The counterpart of `v`, made with all that it needs. It is an error if that includes an input or
 * a symbol that has none. NULL gives NULL. */
value *copy_value(copier *c, const value *v);

void copy_properties(graph *to, const graph *from);

#endif
