/* The attributes of a window, for ops that are not lowered to a Conv or a pool over that window. */
#ifndef QRT_FORMATS_LOWER_TENSOR_PATCHES_H
#define QRT_FORMATS_LOWER_TENSOR_PATCHES_H

#include "core/formats/lower/source_node.h"
#include "core/ops/nn/window.h"

typedef struct window_lists {
    int64_t sizes[MAX_SPATIAL_AXES], strides[MAX_SPATIAL_AXES], dilations[MAX_SPATIAL_AXES];
    int64_t pads[2 * MAX_SPATIAL_AXES]; /* before each axis, then after each */
} window_lists;

/* Reads and checks `kernel_shape`, `strides`, `dilations` and `pads`. Any may be absent. */
window_lists source_window(source_node *src, int axes);

/* How many windows of `size` taps fit along an axis whose extent, with its padding, is `padded`. */
const dim *window_count(const window_lists *w, int axis, const dim *padded, const dim *size);

#endif
