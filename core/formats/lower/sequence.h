/* ONNX's sequences, lowered to tensors, so that the graph has no other kind of value.
 *
 * A sequence whose length is known at load is just a list of values. Any other is packed into two
 * tensors: all the items' elements, end to end, and a table of their shapes. Sequences are always
 * packed to pass out of a branch or from one iteration to the next. */
#ifndef QRT_FORMATS_LOWER_SEQUENCE_H
#define QRT_FORMATS_LOWER_SEQUENCE_H

#include "core/formats/lower/source_node.h"
#include "core/ops/dynamic/body.h"

typedef struct sequence {
    qrt_type type;
    int rank; /* of the items; -1 if there have been none yet */
    value *const *items;
    size_t count;
    /* NULL for a list. `shapes` is int64 [items, QRT_MAX_RANK], with 1 past the rank. */
    value *elements, *shapes;
    /* For the packed form, by axis: an extent that all the items are known to have, or 0. */
    int64_t common[QRT_MAX_RANK];
} sequence;

/* What a name in a file stands for: a tensor or a sequence, or neither for an absent input. */
typedef struct term {
    value *tensor;
    const sequence *sequence;
} term;

/* ---- sequence.c ---- */

enum { TERM_PARTS = 2 };

/* The same term, with a sequence in the packed form. */
term term_packed(builder *b, term t);

/* Lists the values of a tensor or a packed sequence, and returns their number. */
int term_parts(term t, value **parts);

/* A term like `model`, of the values at `*parts`, which is advanced past them. */
term term_from_parts(arena *a, term model, value ***parts);

/* Packs a term, and adds its parts to the outputs of the builder's graph. */
void term_add_outputs(builder *b, const char *name, term t);

/* body_capture for a term. */
term term_capture(body *in, term t);

/* Whether both are tensors, or both are sequences of one kind of item. */
bool terms_match(term a, term b);

/* ---- sequence_ops.c ---- */

/* The name of one of the ops, or NULL past the last. */
const char *sequence_op_name(size_t index);
bool is_sequence_op(const char *op);

/* Lowers a sequence op, or an Identity of a sequence. A failure goes in the node's builder. */
term lower_sequence_op(source_node *src, const term *inputs, size_t count);

#endif
