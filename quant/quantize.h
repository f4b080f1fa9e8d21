/* INT8 quantization of a graph, independent of task and device. The caller supplies the samples;
 * the result is a graph with annotations, which plugins compile and the ONNX writer saves.
 *
 *     quantizer_create -> quantizer_calibrate, if there is data -> quantizer_apply, apply, ...
 *
 * For one device and one sequence of samples, the result does not depend on the thread count. */
#ifndef QRT_QUANT_QUANTIZE_H
#define QRT_QUANT_QUANTIZE_H

#include "core/base/watcher.h"
#include "core/runtime/session.h"
#include "quant/rules.h"

/* One batch of calibration data. It need only stay valid until the next batch is requested. */
typedef struct calibration_batch {
    const named_tensor *inputs;
    size_t input_count;
    size_t samples; /* 0 ends the data */
    /* [samples, sequence], with 0 at each padded position; NULL in every batch or in none. The
     * filler rows of a fixed-size batch count among `samples`, and their mask is all 0. */
    const uint8_t *mask;
    size_t sequence;
} calibration_batch;

/* Both callbacks run on the caller's thread, and may use arenas. */
typedef struct quantize_callbacks {
    void *user;
    /* Fills in the zeroed `batch`; NULL if there is no data. The data is read once. Memory grows
     * with the tokens in a batch, since every layer's input is kept until the batch ends: a few
     * hundred tokens are enough. */
    qrt_status (*next_batch)(void *user, calibration_batch *batch, qrt_error *error);
    watcher watcher; /* is told the count of samples after each batch, under `stage` */
    const char *stage;
    size_t samples; /* about how many next_batch will give, or 0 if that is unknown */
} quantize_callbacks;

/* Zero is the default throughout. */
typedef struct quantize_options {
    session_options session; /* where calibration runs, and the threads for all of the work */
    rule_list rules;
    rule_list tuned; /* rules from an earlier tuning; applied before quantizer_apply's `more` */
} quantize_options;

typedef struct layer_report {
    const char *node, *op; /* the name is unique among the layers, and survives saving */
    const char *reason;    /* why the layer is kept in float; NULL if it is quantized */
    approach approach;     /* the approach that was used: never APPROACH_AUTO */
    /* The estimated power of the layer's added error, relative to that of its output. NAN for a
     * Conv, or without calibration data. Layers that share an input share one figure. */
    double error;
} layer_report;

/* The layers (core/passes/layers.h), in the graph's order, bodies last. Layers that were already
 * INT8 are in neither list. The report lives in the quantized graph's arena. */
typedef struct quantize_report {
    LIST(layer_report) quantized, kept_float;
    size_t samples;
} quantize_report;

typedef struct quantizer quantizer;

/* Creates a quantizer in `a` for the optimised graph `g`. The graph and the rules must outlast it.
 * Fails if a pattern matches no layer, or if the rules leave nothing to quantize. */
qrt_status quantizer_create(arena *a, const graph *g, const quantize_options *options,
                            quantizer **result, qrt_error *error);

/* Runs the float graph on every batch, unless no layer needs data. Fails if there are no samples.
 * Call it at most once, before quantizer_apply. After a failure the quantizer is unusable. */
qrt_status quantizer_calibrate(quantizer *q, const quantize_callbacks *callbacks, qrt_error *error);

/* Makes a quantized clone of the graph in a child of `a`, with the same node ids. The rules in
 * `more`, which may be NULL, follow the options' rules. They may leave every layer in float, but
 * cannot quantize a layer that the options' rules leave in float. The quantizer owns the INT8
 * weights and must outlast the clone; it recomputes them only for settings that a layer has not had
 * before. The watcher is told of steps of about a layer each. */
qrt_status quantizer_apply(quantizer *q, arena *a, const rule_list *more, watcher w, graph **result,
                           quantize_report *report, qrt_error *error);

#endif
