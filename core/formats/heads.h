/* Attention's heads as an axis of their own, which is how files have them. */
#ifndef QRT_FORMATS_HEADS_H
#define QRT_FORMATS_HEADS_H

#include "core/ops/builder.h"

enum { HEADS_RANK = 4 };

extern const int64_t swap_heads_and_rows[HEADS_RANK];

/* From [batch, rows, heads * depth] to [batch, heads, rows, depth], and back. After a failure in
 * `b`, both give `x`. */
value *heads_split(builder *b, value *x, int64_t heads);
value *heads_join(builder *b, value *x);

#endif
