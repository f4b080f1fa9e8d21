/* Finds the layers of a fixed front end, such as a spectrogram and its mel filters.
 *
 * Their outputs go into a logarithm, which makes the smallest values matter as much as the largest.
 * A quantization scale that suits the large values erases the small ones. */
#ifndef QRT_QUANT_FRONT_END_H
#define QRT_QUANT_FRONT_END_H

#include "core/graph/graph.h"

/* By node id, in `a`: whether the node's result reaches a Log through arithmetic, changes of layout
 * and layers that have no activation, clip or residual. */
const bool *nodes_before_logarithms(arena *a, const graph *g);

#endif
