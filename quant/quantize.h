/* INT8 quantization of a graph. It knows no task and no device: the caller brings the samples, and
 * the result is annotations, which plugins lower and the ONNX writer saves.
 *
 *     quantizer_create -> quantizer_calibrate, if there is data -> quantizer_apply, apply, ...
 *
 * For one device and one sequence of samples, the result does not depend on the thread count. */
#ifndef QRT_QUANT_QUANTIZE_H
#define QRT_QUANT_QUANTIZE_H

#include "core/runtime/session.h"
#include "quant/rules.h"

/* One batch of calibration data. It need only last until the next is asked for. */
typedef struct calibration_batch {
    const named_tensor *inputs;
    size_t input_count;
    size_t samples; /* 0 ends the data */
    /* NULL in every batch or in none. It is [samples, sequence], with 0 at each padded position;
     * the spare rows of a fixed batch count among `samples`, and are all 0. */
    const uint8_t *mask;
    size_t sequence;
} calibration_batch;

typedef enum quantize_stage {
    STAGE_CALIBRATING, /* counts samples */
    STAGE_QUANTIZING   /* counts steps of about a layer each */
} quantize_stage;

/* Both callbacks run on the caller's thread, and may use arenas. */
typedef struct quantize_callbacks {
    void *user;
    /* NULL if there is no data. Fills in `batch`, which starts zeroed. The data is read once.
     * Memory grows with the tokens in a batch, since every layer's input is kept until it ends: a
     * few hundred tokens are enough. */
    qrt_status (*next_batch)(void *user, calibration_batch *batch, qrt_error *error);
    /* May be NULL. `total` is 0 while calibrating, where only the caller knows it. Returning false
     * ends the work with QRT_CANCELLED. */
    bool (*progress)(void *user, quantize_stage stage, size_t done, size_t total);
    size_t samples; /* about how many next_batch will give, or 0 if that is unknown */
} quantize_callbacks;

/* Zero is the default throughout. */
typedef struct quantize_options {
    session_options session; /* where calibration runs, and the threads for all of the work */
    rule_list rules;
    rule_list tuned; /* what an earlier search added; they come before quantizer_apply's `more` */
} quantize_options;

typedef struct layer_report {
    const char *node, *op; /* the name is unique among the layers, and survives saving */
    const char *reason;    /* why the layer is kept in float; NULL if it is quantized */
    approach approach;     /* what it got: never APPROACH_AUTO */
    /* The estimated power of the error that the layer adds, over that of its output; NAN for a
     * Conv, and where there was no data to tell. Layers that share an input have one figure. */
    double error;
} layer_report;

/* The Linear, Conv and Embedding nodes, in the graph's order; those that were INT8 already are in
 * neither list. It lives in the graph's arena. */
typedef struct quantize_report {
    LIST(layer_report) quantized, kept_float;
    size_t samples;
} quantize_report;

typedef struct quantizer quantizer;

/* `g`, on which graph_optimize has run, and the rules must outlast the quantizer, which lives in
 * `a`. Fails if a pattern matches no layer, or the rules leave nothing to quantize. */
qrt_status quantizer_create(arena *a, const graph *g, const quantize_options *options,
                            quantizer **result, qrt_error *error);

/* Runs the float graph on every batch, unless no layer has a use for data. Having no samples is an
 * error. Call it once at most, and before quantizer_apply; after a failure, do not go on. */
qrt_status quantizer_calibrate(quantizer *q, const quantize_callbacks *callbacks, qrt_error *error);

/* Makes a quantized clone of the graph, a child of `a`, whose nodes keep their ids. `more` may be
 * NULL; its rules follow those of the options, but layers that those leave in float stay so, and it
 * may leave every layer in float. The INT8 weights belong to the quantizer, which must outlast the
 * clone, and are made again only for layers that get settings which they have not had before. Of
 * `callbacks`, which may be NULL, only `progress` is called. */
qrt_status quantizer_apply(quantizer *q, arena *a, const rule_list *more,
                           const quantize_callbacks *callbacks, graph **result,
                           quantize_report *report, qrt_error *error);

#endif
