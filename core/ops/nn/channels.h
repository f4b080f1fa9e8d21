/* Converts between ONNX's channels-first [N, C, spatial...] and qrt's [N, spatial..., C]. */
#ifndef QRT_OPS_NN_CHANNELS_H
#define QRT_OPS_NN_CHANNELS_H

#include "core/ops/builder.h"

typedef enum channel_order { CHANNELS_FIRST, CHANNELS_LAST } channel_order;

/* The input axis that becomes `axis` when a tensor of `rank` is transposed into `order`. */
int axis_before(channel_order order, int rank, int axis);

/* Adds the Transpose that converts `x` from the other order into `order`. */
value *build_in_order(builder *b, channel_order order, value *x);

/* Whether `n`, which may be NULL, is a Transpose into `order`. */
bool puts_in_order(const node *n, channel_order order);

/* Repeats each of a vector's numbers, one for each group, for each of that group's channels. */
value *build_per_channel(builder *b, value *vector, const dim *groups, const dim *channels);

#endif
