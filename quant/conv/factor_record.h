/* The record of the channel factors that were folded into a graph's weights.
 *
 * In such a graph, some feature maps are the original's times a factor for each channel. `compare`
 * needs the factors to match a layer with the original's. They are stored in the metadata, as
 * `qrt.channel_factors`; running the graph does not need them. */
#ifndef QRT_QUANT_CONV_FACTOR_RECORD_H
#define QRT_QUANT_CONV_FACTOR_RECORD_H

#include "core/base/json.h"
#include "core/graph/graph.h"

/* The greatest factor that the record can hold exactly and that is not above `limit`. */
float factor_at_most(double limit);

/* The factors of a Conv's input, and of its output and residual. NULL means all ones. */
typedef struct layer_factors {
    const float *input, *output;
} layer_factors;

/* Adds `factors`, indexed by node id, to the graph's record. Equal pointers are stored once. */
void record_factors(graph *g, const layer_factors *factors, size_t count);

/* The record, in `a`; empty if it is absent or damaged. */
json_t *read_factor_record(arena *a, const graph *g);

/* Reads a Conv's factors from the record, ignoring any that do not fit the Conv. */
layer_factors factors_of_layer(arena *a, const json_t *record, const node *conv);

#endif
