/* A step for the ops that copy whole pixels: a nearest Resize, a Pad or a Slice of any axes but the
 * last. It copies quantized values where demands.h has carried them back to its input. Otherwise
 * it gathers floats for a tail, so that an enlarged image is added to another but never stored. */
#ifndef QRT_CPU_STEPS_PIXELS_PIXEL_MAP_H
#define QRT_CPU_STEPS_PIXELS_PIXEL_MAP_H

#include "lower.h"

/* Whether each pixel of the node's output is a pixel of its first input, or zeros. */
bool moves_pixels(const qrt_node *node);

/* Whether it is such a Resize. */
bool is_nearest_resize(const qrt_node *node);

/* Whether to lower the next node as this step. Each such op must ask, since its input may then
 * have no FP32 form. */
bool prefers_pixel_map(const lowering *l, const qrt_node *node);

/* Maps an output index along `axis` to the input's. A result outside the input means zeros. */
typedef size_t (*pixel_source)(const void *op, const worker *w, size_t axis, size_t index);

/* Copies the `op_bytes` at `op`. */
bool lower_pixel_map(lowering *l, const qrt_node *node, pixel_source source, const void *op,
                     size_t op_bytes);

/* Lists, for each pixel of a later nearest Resize's output, the index of the input's pixel, as a
 * size_t. Returns the list's slot, for the step about to be added, or 0 if memory ran out. */
slot_id lower_pixel_list(lowering *l, const qrt_node *node, pixel_source source, const void *op,
                         size_t op_bytes);

/* Copies in pieces of a constant size, which are single instructions. The last may overlap. */
static inline void copy_pixel(void *to, const void *from, size_t bytes)
{
    enum { PIECE = 16, MOST_PIECES = 8 };
    if (bytes < PIECE || bytes > PIECE * MOST_PIECES) {
        memcpy(to, from, bytes);
        return;
    }
    for (size_t at = 0; at + PIECE < bytes; at += PIECE)
        memcpy((char *)to + at, (const char *)from + at, PIECE);
    memcpy((char *)to + bytes - PIECE, (const char *)from + bytes - PIECE, PIECE);
}

#endif
