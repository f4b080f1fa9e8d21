/* Reads and stores the quantization ranges of a graph's layers. */
#ifndef QRT_QUANT_THRESHOLDS_H
#define QRT_QUANT_THRESHOLDS_H

#include "core/base/json.h"
#include "core/graph/graph.h"
#include "quant/numeric.h"
#include "quant/rules.h"

/* The approach that the layer's annotations express: never APPROACH_AUTO. */
approach layer_approach(const node *layer);

/* The range beyond which the layer's pre-scaled input saturates. False if it has no fixed scale. */
bool input_threshold(const node *layer, interval *range);

/* The widest range of any channel of the layer's integer weights or tables; false if none. */
bool weight_threshold(const node *layer, interval *range);

/* Reads the calibrated output ranges from the graph's metadata into `a`, keyed by layer name; empty
 * if that is absent or damaged. No annotation holds them, because outputs stay in float. */
json_t *output_thresholds(arena *a, const graph *g);

/* False if no range is stored for the layer. */
bool output_threshold(const json_t *thresholds, const node *layer, interval *range);

/* Skips a range that is not finite, and a layer whose name JSON cannot hold. */
void set_output_threshold(json_t *thresholds, const node *layer, interval range);
void store_output_thresholds(graph *g, const json_t *thresholds);

#endif
