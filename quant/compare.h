/* The error that each layer of a changed model adds by itself.
 *
 * Every layer of the changed model is given the inputs that the original's layer had, so it
 * inherits no error from those before it. Padded positions are left out, and memory follows the
 * largest batch, not the number of batches. */
#ifndef QRT_QUANT_COMPARE_H
#define QRT_QUANT_COMPARE_H

#include "quant/calibrate/histogram.h"
#include "quant/numeric.h"
#include "quant/quantize.h"

/* Beyond what FP32 resolves. It stands for no error, and its negative for a result that is not
 * finite, so that every layer has a number. */
#define GREATEST_SQNR_DB 150.0

typedef struct layer_error {
    const char *node, *op;
    approach approach; /* in the changed model */
    size_t weights;
    /* The power of the error over that of the original's output, less any residual that it adds.
     * Channels stronger than the median one are first scaled down to it, so that one huge channel
     * cannot hide the harm to the rest. */
    double noise;

    /* Only with `histograms`. They count what the layer rounds: its input times the smoothing
     * factors. An Embedding has no such input, and counts its output. */
    const histogram *histogram;
    bool has_range; /* the input's scale is fixed, and clips it to `range` */
    interval range;
    double clipped; /* the share of the numbers that it clips */
} layer_error;

typedef struct layer_comparison {
    LIST(layer_error) layers; /* in the graph's order */
    size_t unpaired;          /* layers of the original that the changed model does not have */
} layer_comparison;

typedef struct compare_options {
    session_options session;
    bool histograms;
} compare_options;

/* Both graphs are optimized, and the batches are inputs of `original`. Layers are paired by name
 * and shape; those left over are paired in order, if their shapes all agree. The result lives in
 * `a`. */
qrt_status compare_layers(arena *a, const graph *original, const graph *changed,
                          const compare_options *options, const quantize_callbacks *callbacks,
                          layer_comparison *result, qrt_error *error);

double layer_sqnr_db(const layer_error *layer);

/* The layers from the noisiest down; equal ones stay in the graph's order. */
const layer_error **layers_worst_first(arena *a, const layer_comparison *comparison);

#endif
