/* A body of an If or a Loop is calibrated and compared as a model of its own. Its samples are the
 * inputs that it gets while the float model runs on the real ones. */
#ifndef QRT_QUANT_BODY_FEEDS_H
#define QRT_QUANT_BODY_FEEDS_H

#include "quant/quantize.h"

typedef struct body_feeds body_feeds;

/* Whether the graph itself, apart from its bodies, has a layer. */
bool has_own_layers(const graph *g);

/* Records the feeds of the bodies in `g` that have layers, in `a`. NULL if there is none. Of a body
 * that runs very often, an evenly spaced share of the runs is kept. */
body_feeds *body_feeds_open(arena *a, const graph *g, const session_options *options,
                            const quantize_callbacks *source);

/* Callbacks that give the source's batches, and record each as it passes. */
quantize_callbacks body_feeds_pass(body_feeds *f);

/* Records the batches that have not passed yet, and gives the number of samples in all. */
qrt_status body_feeds_finish(body_feeds *f, size_t *samples, qrt_error *error);

/* Callbacks that give a body's feeds, one at a time. `samples` is 0 if the body never ran. */
quantize_callbacks body_feeds_replay(body_feeds *f, const graph *body);

#endif
