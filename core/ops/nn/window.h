/* The window that Conv and the pools slide over a channels-last tensor [N, spatial..., C]. */
#ifndef QRT_OPS_NN_WINDOW_H
#define QRT_OPS_NN_WINDOW_H

#include "core/ops/rule.h"

enum { MAX_SPATIAL_AXES = 3 };

/* The limit on a kernel size, stride, dilation or pad, so that their products never overflow. */
#define MAX_WINDOW_EXTENT ((int64_t)1 << 20)

typedef struct window_axis {
    int64_t size, stride, dilation;
    int64_t before, after; /* the padding */
} window_axis;

typedef struct window {
    int rank;
    window_axis axes[MAX_SPATIAL_AXES];
} window;

static inline int64_t window_span(const window_axis *axis)
{
    return (axis->size - 1) * axis->dilation + 1;
}

/* Checks that `list`, unless it is NULL, is `count` integers from `least` to MAX_WINDOW_EXTENT. */
qrt_status check_window_list(const attribute *list, int count, int64_t least, qrt_error *error);

/* Checks the node's window, and sets `shape` to input 0's, with the output's spatial extents. */
qrt_status infer_window(const node *n, dim_shape *shape, qrt_error *error);

/* The window of a node that has passed infer_window, for input `x` and output `y`. The window of a
 * pool without `kernel_shape` covers all of `x`. */
window window_between(const node *n, const tensor *x, const tensor *y);

/* The number of kernel positions ("taps") in the window. */
int64_t window_taps(const window *w);

enum { IN_PADDING = -1, PAST_PADDING = -2 };

/* The index of the pixel of `x` that kernel position `tap` reads for output `pixel` of `y`, all in
 * row-major order. Returns IN_PADDING or PAST_PADDING if the position is outside `x`. */
int64_t window_pixel(const window *w, const tensor *x, const tensor *y, int64_t pixel, int64_t tap);

/* Whether `auto_pad` is SAME_UPPER or SAME_LOWER, so that the padding depends on the extents. */
bool pads_automatically(const node *n);

/* Whether `name` is an attribute of qrt's fused Conv epilogue, which ONNX's Conv lacks. */
bool is_epilogue_attribute(const char *name);

#endif
