/* Measures the error that each layer of a changed model adds on its own.
 *
 * Every changed layer is fed the inputs of the original's layer, so it inherits no error from
 * earlier layers. Padded positions are left out. Memory depends on the largest batch, not on the
 * number of batches. */
#ifndef QRT_QUANT_COMPARE_H
#define QRT_QUANT_COMPARE_H

#include "quant/calibrate/histogram.h"
#include "quant/numeric.h"
#include "quant/quantize.h"

/* More than FP32 resolves. A layer with no error gets this SQNR, and a layer whose output is not
 * finite gets its negative, so that every layer has a number. */
#define GREATEST_SQNR_DB 150.0

typedef struct layer_error {
    const char *node, *op;
    approach approach; /* in the changed model */
    size_t weights;
    /* The error's power relative to that of the original's output, without any added residual.
     * Channels stronger than the median are first scaled down to it, so that one huge channel
     * cannot hide the harm to the rest. */
    double noise;

    /* Set only with `histograms`. The histogram is of the tensor that the layer quantizes: its
     * input times the smoothing factors. For an Embedding it is of the output. */
    const histogram *histogram;
    bool has_range; /* the input's scale is fixed, and clips it to `range` */
    interval range;
    double clipped; /* the fraction of the input's numbers that are clipped */
} layer_error;

typedef struct layer_comparison {
    LIST(layer_error) layers; /* in the graph's order */
    size_t unpaired;          /* layers of the original that the changed model does not have */
} layer_comparison;

typedef struct compare_options {
    session_options session;
    bool histograms;
} compare_options;

/* Compares the layers of two optimised graphs, on batches of `original`'s inputs. Layers are paired
 * by name and shape; the rest are paired in order, if all their shapes agree. The result lives in
 * `a`. */
qrt_status compare_layers(arena *a, const graph *original, const graph *changed,
                          const compare_options *options, const quantize_callbacks *callbacks,
                          layer_comparison *result, qrt_error *error);

double layer_sqnr_db(const layer_error *layer);

/* The layers, noisiest first. Ties stay in the graph's order. */
const layer_error **layers_worst_first(arena *a, const layer_comparison *comparison);

#endif
