/* The window that Conv and the pools slide over an image. Every image has three spatial axes here:
 * those that a node lacks come first, and have extent 1. A "line" runs along the last one. */
#ifndef QRT_CPU_STEPS_CONV_WINDOW_H
#define QRT_CPU_STEPS_CONV_WINDOW_H

#include "kernels/windows.h"
#include "lower.h"

enum { DEEP, DOWN, ACROSS, IMAGE_AXES };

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
    const window_axis *s = opened->axes;
    return opened->samples * s[DEEP].output * s[DOWN].output * s[ACROSS].output;
}

/* The number of input lines under the window. */
static inline size_t window_rows(const window *of)
{
    return of->axes[DEEP].size * of->axes[DOWN].size;
}

typedef struct output_line {
    size_t sample, z, y;
} output_line;

static inline output_line line_at(const window *opened, size_t index)
{
    const size_t depth = opened->axes[DEEP].output, height = opened->axes[DOWN].output;
    return (output_line){index / height / depth, index / height % depth, index % height};
}

static inline void advance_line(const window *opened, output_line *line)
{
    if (++line->y < opened->axes[DOWN].output)
        return;
    line->y = 0;
    if (++line->z < opened->axes[DEEP].output)
        return;
    line->z = 0;
    line->sample++;
}

/* The input line that `line` reads at these taps of the window, or NULL if that is padding. */
static inline const char *source_line(const window *opened, const char *input, size_t line_bytes,
                                      output_line line, size_t tap_deep, size_t tap_down)
{
    const window_axis *deep = &opened->axes[DEEP], *down = &opened->axes[DOWN];
    /* Before the image, these wrap around to large numbers. */
    const size_t z = line.z * deep->stride + tap_deep * deep->dilation - deep->before;
    const size_t y = line.y * down->stride + tap_down * down->dilation - down->before;
    if (z >= deep->input || y >= down->input || !line_bytes)
        return NULL;
    return input + ((line.sample * deep->input + z) * down->input + y) * line_bytes;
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
