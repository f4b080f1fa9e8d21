/* Shapes for made-up input: ones that the graph accepts, and of a size that it is likely used at.
 */
#ifndef QRT_TASKS_BATCHING_MADE_UP_SHAPES_H
#define QRT_TASKS_BATCHING_MADE_UP_SHAPES_H

#include "core/graph/graph.h"

/* Sets the type and the shape of `tensors`, one for each input of `g`. `has_batch` says that the
 * inputs' first axis is known to be a batch, which is then 1 unless the graph fixes it. */
qrt_status made_up_shapes(arena *a, const graph *g, bool has_batch, tensor *tensors,
                          qrt_error *error);

#endif
