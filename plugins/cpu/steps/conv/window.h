/* The window that Conv and the pools slide over an image. One spatial axis counts as an image that
 * is one pixel high. */
#ifndef QRT_CPU_STEPS_CONV_WINDOW_H
#define QRT_CPU_STEPS_CONV_WINDOW_H

#include "kernels/windows.h"
#include "lower.h"

enum { DOWN, ACROSS, IMAGE_AXES };

typedef struct slide {
    size_t size, stride, dilation;
    size_t before, after; /* the padding */
    size_t input, output; /* the extents, once the window is open */
} slide;

typedef struct window {
    const qrt_operand *x, *y;
    bool global, same, lower; /* the last two are from `auto_pad` */
    slide axes[IMAGE_AXES];
    size_t samples; /* once it is open */
} window;

/* NULL if the node's input 0 is an FP32 image that the kernels can read, or why not. */
const char *claim_window(const qrt_node *node);

/* The same for an annotation, which may be NULL. */
const char *claim_quantized_image(const qrt_quant *quant);

/* `sizes` has one for each spatial axis, or is NULL for a window over the whole image. */
window window_of(const qrt_node *node, const int64_t *sizes);

/* With the extents of this run. */
window open_window(const window *stated, const worker *w);

static inline size_t output_pixels(const window *opened)
{
    return opened->samples * opened->axes[DOWN].output * opened->axes[ACROSS].output;
}

typedef struct index_range {
    size_t first, end;
} index_range;

/* Those i below `count` for which start + i * pitch is from 0 up to `end`. */
index_range indices_within(ptrdiff_t start, size_t pitch, size_t count, ptrdiff_t end);

/* A tensor as a pitch reads it: as floats, or as codes if it is annotated. */
typedef struct pixels {
    slot_id slot;
    size_t stride, element_bytes;
    bool is_quantized;
    int32_t zero_point;
    float scale;
} pixels;

/* May add a step. `operand` may be NULL. */
pixels lower_pixels(lowering *l, const qrt_operand *operand);

#endif
