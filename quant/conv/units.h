/* The record of the channel factors that were folded into a graph's weights.
 *
 * Such a graph holds some images in other units than the original does: each channel times its
 * factor. To set one of its layers beside the original's, `compare` must know them. They are kept
 * in the metadata, as `qrt.channel_factors`, and running the graph does not need them. */
#ifndef QRT_QUANT_CONV_UNITS_H
#define QRT_QUANT_CONV_UNITS_H

#include "core/base/json.h"
#include "core/graph/graph.h"

/* The greatest factor that the record can hold exactly and that is not above `limit`. */
float factor_at_most(double limit);

/* Those of a Conv's input, and of its result and residual. Either may be NULL, for all ones. */
typedef struct layer_units {
    const float *input, *output;
} layer_units;

/* Adds to the graph's record. `units` is by node id, and images that share factors share the
 * pointer. */
void record_units(graph *g, const layer_units *units, size_t count);

/* The record, in `a`; empty if it is absent or damaged. */
json_t *recorded_units(arena *a, const graph *g);

/* Leaves out factors that do not fit the layer. */
layer_units units_of_layer(arena *a, const json_t *record, const node *conv);

#endif
