/* The window that Conv and the pools slide over an image. One spatial axis counts as an image that
 * is one pixel high. */
#ifndef QRT_CPU_STEPS_CONV_WINDOW_H
#define QRT_CPU_STEPS_CONV_WINDOW_H

#include "kernels/windows.h"
#include "lower.h"

enum { DOWN, ACROSS, IMAGE_AXES };

typedef struct window_axis {
    size_t size, stride, dilation;
    size_t before, after; /* the padding */
    size_t input, output; /* the extents, set by open_window */
} window_axis;

typedef struct window {
    const qrt_operand *x, *y;
    bool global, same, lower; /* the last two are from `auto_pad` */
    window_axis axes[IMAGE_AXES];
    size_t samples; /* set by open_window */
} window;

/* Returns NULL if input 0 is an FP32 image that the kernels can read, or else the reason. */
const char *claim_window(const qrt_node *node);

/* Likewise for an image's quantization annotation, which may be NULL. */
const char *claim_quantized_image(const qrt_quant *quant);

/* `sizes` is the kernel shape, or NULL for a global pool. */
window window_of(const qrt_node *node, const int64_t *sizes);

/* Returns the window with this run's extents and automatic padding filled in. */
window open_window(const window *stated, const worker *w);

static inline size_t output_pixels(const window *opened)
{
    return opened->samples * opened->axes[DOWN].output * opened->axes[ACROSS].output;
}

typedef struct index_range {
    size_t first, end;
} index_range;

/* Returns the range of i < count for which 0 <= start + i * pitch < end. */
index_range indices_within(ptrdiff_t start, size_t pitch, size_t count, ptrdiff_t end);

/* An image as a step reads it: quantized if the operand is annotated, or else FP32. */
typedef struct image_view {
    slot_id slot;
    size_t stride, element_bytes;
    bool is_quantized;
    int32_t zero_point;
    float scale;
} image_view;

/* May add a step. `operand` may be NULL. */
image_view lower_image(lowering *l, const qrt_operand *operand);

#endif
