/* Conv statistics: what calibration collects about the feature maps around convolutions.
 *
 * A feature map has one set of statistics, whatever consumes it, so that it can pass from layer to
 * layer in INT8. A row of those statistics is a pixel. */
#ifndef QRT_QUANT_CALIBRATE_CONV_STATISTICS_H
#define QRT_QUANT_CALIBRATE_CONV_STATISTICS_H

#include "quant/plan.h"
#include "quant/quantize.h"

typedef struct feature_map {
    const node *layer; /* the first layer that uses it, for messages */
    const value *like; /* the tensor; for a Conv's sums, the Conv's output */
    size_t tap; /* its index among the outputs of the calibrated graph, after the graph's own */
    statistics *statistics;
    float greatest; /* the upper bound of the clip that produces it, at least 0; or infinity */

    /* By channel, once find_channel_bounds has run. */
    const float *gains; /* the effect of a unit of it on the Convs that read it; up to 1 */
    interval *bounds;   /* each includes zero */
} feature_map;

typedef struct conv_statistics {
    LIST(feature_map *) all;
    feature_map **of_value; /* by value id: the Convs' inputs and outputs */
    feature_map **sums_of;  /* by node id: a Conv's sums, if they may be quantized */
    LIST(const node *) convs;
    hessian **patches; /* by node id: of a Conv's patches, ordered like its weights; or NULL */
} conv_statistics;

/* Creates empty statistics for the Convs that the plan may quantize, and sets their `output`. */
conv_statistics *conv_statistics_create(arena *a, const graph *g, const rule_list *rules,
                                        bool histograms, quantize_plan *plan);

/* Makes each feature map an output of `copy`, a clone of the graph. */
qrt_status conv_statistics_tap(const conv_statistics *set, graph *copy, qrt_error *error);

/* One batch, which a request on that clone has just run. */
typedef struct conv_batch {
    const conv_statistics *set;
    const qrt_request *request;
    const calibration_batch *batch;
    size_t first_sample, all_samples;
} conv_batch;

/* Fails if a feature map holds NaN or infinity. */
qrt_status conv_statistics_add_batch(conv_batch *batch, const graph *g, qrt_team *team,
                                     qrt_error *error);

/* Call this after the last batch. Returns whether calibration saw any Conv compute a pixel. */
bool conv_statistics_finish(const conv_statistics *set);

/* Whether calibration saw the Conv compute anything. `set` may be NULL. */
bool conv_statistics_cover(const conv_statistics *set, const node *conv);

/* conv_bounds.c: how far each channel of a feature map may reach on data that calibration did not
 * see. */

/* Sets `gains` and `bounds`, in `a`, for each feature map of which calibration saw a pixel. */
void find_channel_bounds(arena *a, const conv_statistics *set);

/* The weight of an error in each output channel of a Conv: the inverse of the channel's range, to
 * which its step will be proportional. The median is 1. */
const float *channel_importance(arena *a, const statistics *s);

#endif
