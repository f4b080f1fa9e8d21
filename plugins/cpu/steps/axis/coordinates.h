/* Where Resize takes each element of its result from, along one axis. */
#ifndef QRT_CPU_STEPS_AXIS_COORDINATES_H
#define QRT_CPU_STEPS_AXIS_COORDINATES_H

#include "operands.h"

typedef struct resize_method {
    enum { NEAREST, LINEAR, CUBIC, RESIZE_MODES } mode;
    enum {
        HALF_PIXEL,
        HALF_PIXEL_SYMMETRIC,
        PYTORCH_HALF_PIXEL,
        ALIGN_CORNERS,
        ASYMMETRIC,
        TF_HALF_PIXEL,
        MAPPINGS
    } mapping;
    enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL, ROUNDINGS } rounding;
    bool antialias, exclude_outside;
    float cubic_coefficient;
} resize_method;

typedef struct resized_axis {
    size_t from, to; /* the extents, neither of them 0 */
    float scale;
} resized_axis;

/* Fills in `m`, or returns why it cannot. */
const char *read_resize_method(const qrt_node *node, resize_method *m);

/* The node's input of scales, or NULL if it gives sizes. */
const qrt_operand *resize_scales(const qrt_node *node);

/* `scale` is 0 if the node gives sizes. */
static inline resized_axis resized_axis_of(size_t from, size_t to, float scale)
{
    return (resized_axis){from, to, scale != 0 ? scale : (float)to / (float)from};
}

/* Maps an index of the result to a coordinate in the input, bit for bit as the reference does. */
float source_coordinate(const resize_method *m, resized_axis axis, size_t index);

size_t nearest_source(const resize_method *m, resized_axis axis, size_t index);

/* The most inputs that one result depends on. */
size_t most_sources(const resize_method *m, resized_axis axis);

/* Finds the weights of consecutive inputs from `*first` on, and returns how many there are. */
size_t weigh_sources(const resize_method *m, resized_axis axis, size_t index, size_t *first,
                     float *weights);

#endif
