/* The window that Conv and the pools slide over a channels-last tensor [N, spatial..., C]. */
#ifndef QRT_OPS_NN_WINDOW_H
#define QRT_OPS_NN_WINDOW_H

#include "core/ops/rule.h"

enum { MAX_SPATIAL_AXES = 3 };

/* No size, stride, dilation or padding is greater, so their products never overflow. */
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

/* Checks the node's window, and gives input 0's shape with the spatial extents of the result. */
qrt_status infer_window(const node *n, dim_shape *shape, qrt_error *error);

/* For a node that has passed infer_window, between tensors of these shapes. A pool without
 * `kernel_shape` covers all of `x`. */
window window_between(const node *n, const tensor *x, const tensor *y);

int64_t window_taps(const window *w);

enum { IN_PADDING = -1, PAST_PADDING = -2 };

/* The pixel of `x` under tap `tap` of the window for pixel `pixel` of `y`, all counted in row-major
 * order; or one of the two constants above. */
int64_t window_pixel(const window *w, const tensor *x, const tensor *y, int64_t pixel, int64_t tap);

/* Whether `auto_pad` makes the padding follow from the extents. */
bool pads_automatically(const node *n);

/* Whether a Conv's attribute is qrt's own. */
bool is_epilogue_attribute(const char *name);

#endif
