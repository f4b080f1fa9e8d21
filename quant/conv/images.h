/* What calibration keeps of the tensors around convolutions.
 *
 * Each gets one range, whoever reads it, so that it can pass from layer to layer as bytes. */
#ifndef QRT_QUANT_IMAGES_H
#define QRT_QUANT_IMAGES_H

#include "quant/plan.h"
#include "quant/quantize.h"

typedef struct image {
    const node *layer; /* the first to need it, for messages */
    const value *like; /* the tensor, or for a Conv's sums its result */
    size_t tap; /* its index among the outputs of the calibrated graph, after the graph's own */
    distribution whole;
    size_t channels, pixels;
    double *sums, *squares; /* by channel */
} image;

typedef struct image_set {
    LIST(image *) all;
    image **of_value;  /* by id: the operands and results of the layers */
    image **sums_of;   /* by node id: what a Conv adds its residual to */
    double **coverage; /* by node id: for each tap, how often it is not in the padding */
} image_set;

/* For the Convs that the plan may quantize. Sets their `output`. */
image_set *images_create(arena *a, const graph *g, quantize_plan *plan);

/* Makes each image an output of `copy`, a clone of the graph. */
qrt_status images_tap(const image_set *set, graph *copy, qrt_error *error);

/* Adds the latest run of that clone. Fails if an image is not finite. */
qrt_status images_add_batch(const image_set *set, const graph *g, const qrt_request *request,
                            const calibration_batch *batch, qrt_team *team, qrt_error *error);

/* Fails if an image has had no pixel. */
qrt_status images_check(const image_set *set, const graph *g, qrt_error *error);

#endif
