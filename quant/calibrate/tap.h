/* A tap is a layer's input or output, made an output of the graph. This finds each sample's rows in
 * it. */
#ifndef QRT_QUANT_CALIBRATE_TAP_H
#define QRT_QUANT_CALIBRATE_TAP_H

#include "quant/quantize.h"

/* A request on a graph that has taps; it and its session belong to `a`. Unless the batches are
 * `masked`, every row counts, and so is computed. */
qrt_status tap_request(arena *a, const graph *g, session_options options, bool masked,
                       qrt_request **request, qrt_error *error);

/* Whether the samples run along the second axis of `v`, as in [sequence, batch, K]. */
bool tap_is_sequence_first(const graph *g, const value *v);

typedef void (*row_visitor)(void *user, size_t row);

/* Visits the rows (of the last axis) of one sample of the batch, less those at padded positions.
 * Rows that cannot be shared out among the samples do not depend on them, and all go to the first.
 */
void tap_visit_rows(const qrt_tensor *tap, bool sequence_first, const calibration_batch *batch,
                    size_t sample, row_visitor visit, void *user);

/* The same for a tap that leave_outputs_packed has marked. */
void tap_visit_packed_rows(const qrt_tensor *tap, const qrt_tensor *slots,
                           const calibration_batch *batch, size_t sample, row_visitor visit,
                           void *user);

#endif
