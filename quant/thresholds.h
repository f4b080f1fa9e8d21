/* The ranges that a quantized graph's layers were given. */
#ifndef QRT_QUANT_THRESHOLDS_H
#define QRT_QUANT_THRESHOLDS_H

#include "core/base/json.h"
#include "core/graph/graph.h"
#include "quant/numeric.h"
#include "quant/rules.h"

/* What the layer's annotations amount to: never APPROACH_AUTO. */
approach layer_approach(const node *layer);

/* Where a layer's input saturates, once pre-scaled. False if it has no fixed scale. */
bool input_threshold(const node *layer, interval *range);

/* The widest range among the channels of a layer's integer weights or tables. False if it has
 * none. */
bool weight_threshold(const node *layer, interval *range);

/* Outputs stay in float, so their calibrated ranges are kept in the graph's metadata, by the name
 * of the layer. These are all of them, in `a`; none if the metadata is absent or damaged. */
json_t *output_thresholds(arena *a, const graph *g);

/* False if the layer has none. */
bool output_threshold(const json_t *thresholds, const node *layer, interval *range);

/* Leaves out a range that is not finite, and a name that JSON cannot hold. */
void set_output_threshold(json_t *thresholds, const node *layer, interval range);
void store_output_thresholds(graph *g, const json_t *thresholds);

#endif
