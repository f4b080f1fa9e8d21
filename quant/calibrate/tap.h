/* A tap is a layer's input or output that has been made a graph output, so that it can be read. */
#ifndef QRT_QUANT_CALIBRATE_TAP_H
#define QRT_QUANT_CALIBRATE_TAP_H

#include "quant/quantize.h"

/* Creates a session and a request for a graph with taps, in `a`. Padded rows are skipped only if
 * the batches are `masked`. */
qrt_status tap_request(arena *a, const graph *g, session_options options, bool masked,
                       qrt_request **request, qrt_error *error);

/* Whether the samples run along the second axis of `v`, as in [sequence, batch, K]. */
bool tap_is_sequence_first(const graph *g, const value *v);

typedef void (*row_visitor)(void *user, size_t row);

/* A visitor's `user`: a tap's rows, and what they are added to. */
typedef struct tap_rows {
    const float *data;
    size_t width;
    void *sink;
} tap_rows;

/* The visitor for tap_rows whose sink is `statistics`. */
void add_to_statistics(void *user, size_t row);

/* Visits one sample's rows (vectors along the last axis), skipping padded positions. Rows that do
 * not divide evenly among the samples are independent of them, and all go to the first. */
void tap_visit_rows(const qrt_tensor *tap, bool sequence_first, const calibration_batch *batch,
                    size_t sample, row_visitor visit, void *user);

/* The same for a tap that leave_outputs_packed has marked. */
void tap_visit_packed_rows(const qrt_tensor *tap, const qrt_tensor *slots,
                           const calibration_batch *batch, size_t sample, row_visitor visit,
                           void *user);

#endif
