/* Converts between qrt's attention layout and the one in model files, where heads are an axis. */
#ifndef QRT_OPS_NN_HEADS_H
#define QRT_OPS_NN_HEADS_H

#include "core/ops/builder.h"

enum { HEADS_RANK = 4 };

extern const int64_t swap_heads_and_rows[HEADS_RANK];

/* From [batch, rows, heads * depth] to [batch, heads, rows, depth], and back. Both return `x` if
 * `b` has failed. */
value *heads_split(builder *b, value *x, int64_t heads);
value *heads_join(builder *b, value *x);

#endif
