/* Finds the layers of a fixed front end, such as a spectrogram and its mel filters.
 *
 * Their results go into a logarithm, which gives the quietest of them as much weight as the
 * loudest. A step that suits the loud ones erases the others. */
#ifndef QRT_QUANT_FRONT_END_H
#define QRT_QUANT_FRONT_END_H

#include "core/graph/graph.h"

/* By node id, in `a`: whether the node's result reaches a Log through arithmetic, changes of layout
 * and layers that have no activation, clip or residual. */
const bool *nodes_before_logarithms(arena *a, const graph *g);

#endif
