/* Static INT8 quantization of a graph. It knows no task and no device: samples come through a
 * callback, and the result is annotations, which plugins lower and the ONNX writer saves. */
#ifndef QRT_QUANT_QUANTIZE_H
#define QRT_QUANT_QUANTIZE_H

#include "core/runtime/session.h"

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
    STAGE_QUANTIZING   /* counts layers */
} quantize_stage;

/* Both callbacks run on the caller's thread, and may use arenas. */
typedef struct quantize_callbacks {
    void *user;
    /* Fills in `batch`, which starts zeroed. The data is read once. Memory grows with the tokens in
     * a batch, since every layer's input is kept until it ends: a few hundred tokens are enough. */
    qrt_status (*next_batch)(void *user, calibration_batch *batch, qrt_error *error);
    /* May be NULL. `total` is 0 while calibrating, where only the caller knows it. Returning false
     * ends the work with QRT_CANCELLED. */
    bool (*progress)(void *user, quantize_stage stage, size_t done, size_t total);
} quantize_callbacks;

/* Zero is the default throughout. */
typedef struct quantize_options {
    session_options session; /* where calibration runs, and the threads for all of the work */
    bool per_tensor_weights; /* one scale for a Linear's weight, not one for each output channel */
    /* Layers to leave in float, as fnmatch patterns of node names or op types ("Linear",
     * "Embedding"). One that matches no such layer is an error. */
    const char *const *ignore;
    size_t ignore_count;
} quantize_options;

typedef struct layer_report {
    const char *node, *op;
    const char *reason; /* why the layer is kept in float; NULL if it is quantized */
} layer_report;

/* The Linear and Embedding nodes, in the graph's order; those that were INT8 already are in neither
 * list. It lives in the graph's arena. */
typedef struct quantize_report {
    LIST(layer_report) quantized, kept_float;
    size_t samples;
} quantize_report;

/* Annotates `g`, on which graph_optimize has run, in place. It is an error if that leaves nothing
 * to quantize or there are no samples. After a failure `g` is valid, but may be partly quantized.
 * For one device and one sequence of batches, the result does not depend on the thread count. */
qrt_status quantize_graph(graph *g, const quantize_options *options,
                          const quantize_callbacks *callbacks, quantize_report *report,
                          qrt_error *error);

#endif
