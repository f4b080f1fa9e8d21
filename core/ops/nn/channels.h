/* The two orders of an image's axes: files have [N, C, spatial...], and windows [N, spatial..., C].
 */
#ifndef QRT_OPS_NN_CHANNELS_H
#define QRT_OPS_NN_CHANNELS_H

#include "core/ops/builder.h"

typedef enum channel_order { CHANNELS_FIRST, CHANNELS_LAST } channel_order;

/* The axis that a tensor of `rank` had before it was put in `order`. */
int axis_before(channel_order order, int rank, int axis);

/* Moves the channels of a tensor from the other end. */
value *build_in_order(builder *b, channel_order order, value *x);

/* Whether `n`, which may be NULL, is such a Transpose. */
bool puts_in_order(const node *n, channel_order order);

#endif
