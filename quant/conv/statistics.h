/* What calibration keeps of the tensors around convolutions, here called images.
 *
 * Each has one set of statistics, whoever reads it, so that it can pass from layer to layer as
 * bytes. A row of those statistics is a pixel. */
#ifndef QRT_QUANT_CONV_STATISTICS_H
#define QRT_QUANT_CONV_STATISTICS_H

#include "quant/plan.h"
#include "quant/quantize.h"

typedef struct image {
    const node *layer; /* the first to need it, for messages */
    const value *like; /* the tensor, or for a Conv's sums its result */
    size_t tap; /* its index among the outputs of the calibrated graph, after the graph's own */
    statistics *statistics;
    float greatest; /* the bound of the clip that makes it, not below zero; or infinity */

    /* By channel, once find_image_bounds has run. */
    const float *gains; /* how much a unit of it weighs in the Convs that read it; up to 1 */
    interval *bounds;   /* each holds zero */
} image;

typedef struct conv_statistics {
    LIST(image *) all;
    image **of_value; /* by id: the operands and results of the layers */
    image **sums_of;  /* by node id: a Conv's result before its epilogue, if that may be rounded */
    LIST(const node *) convs;
    hessian **patches; /* by node id: of a Conv's patches, ordered like its weights; or NULL */
} conv_statistics;

/* For the Convs that the plan may quantize under `rules`. Sets their `output`. */
conv_statistics *conv_statistics_create(arena *a, const graph *g, const rule_list *rules,
                                        bool histograms, quantize_plan *plan);

/* Makes each image an output of `copy`, a clone of the graph. */
qrt_status conv_statistics_tap(const conv_statistics *set, graph *copy, qrt_error *error);

/* One batch, which a request on that clone has just run. */
typedef struct image_batch {
    const qrt_request *request;
    const calibration_batch *batch;
    size_t first_sample, all_samples;
} image_batch;

/* Fails if an image is not finite. */
qrt_status conv_statistics_add_batch(const conv_statistics *set, const graph *g,
                                     const image_batch *batch, qrt_team *team, qrt_error *error);

/* Call it after the last batch. Returns whether any image has had a pixel. */
bool conv_statistics_finish(const conv_statistics *set);

/* Whether calibration saw the Conv compute anything. `set` may be NULL. */
bool conv_statistics_cover(const conv_statistics *set, const node *conv);

#endif
