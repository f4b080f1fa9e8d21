#include "quant/calibrate/tap.h"

#include "quant/calibrate/statistics.h"

qrt_status tap_request(arena *a, const graph *g, session_options options, bool masked,
                       qrt_request **request, qrt_error *error)
{
    options.streams = 1;
    options.hint = HINT_LATENCY;
    options.one_device = true;
    options.padded_outputs_unspecified = masked;
    qrt_session *session = NULL;
    TRY(session_create(a, g, &options, &session, error));
    return request_create(a, session, request, error);
}

bool tap_is_sequence_first(const graph *g, const value *v)
{
    if (v->rank != 3 || g->inputs.count == 0 || g->inputs.items[0]->rank == 0)
        return false;
    const dim *batch = g->inputs.items[0]->shape[0];
    return v->shape[0] != batch && v->shape[1] == batch;
}

void add_to_statistics(void *user, size_t row)
{
    const tap_rows *rows = user;
    statistics_add_row(rows->sink, rows->data + row * rows->width);
}

/* How many consecutive rows of a sample share a position, or 0 if its rows do not follow the
 * sequence, as when the model has pooled them. */
static size_t rows_per_position(const qrt_tensor *tap, size_t sample_rows, size_t sequence)
{
    if (sample_rows == sequence)
        return 1;
    size_t rows = sample_rows;
    for (size_t axis = 1; axis + 1 < tap->rank; axis++) {
        rows /= (size_t)tap->shape[axis];
        if ((size_t)tap->shape[axis] == sequence)
            return rows;
    }
    return 0;
}

static bool is_all_padding(const uint8_t *mask, size_t sequence)
{
    for (size_t position = 0; position < sequence; position++)
        if (mask[position])
            return false;
    return true;
}

void tap_visit_rows(const qrt_tensor *tap, bool sequence_first, const calibration_batch *batch,
                    size_t sample, row_visitor visit, void *user)
{
    size_t rows = (size_t)shape_count(tap->shape, tap->rank - 1);
    if (rows == 0 || rows % batch->samples != 0) {
        for (size_t row = 0; sample == 0 && row < rows; row++)
            visit(user, row);
        return;
    }
    const uint8_t *mask = batch->mask ? batch->mask + sample * batch->sequence : NULL;
    if (mask && is_all_padding(mask, batch->sequence))
        return;
    size_t sample_rows = rows / batch->samples;
    size_t run = mask ? rows_per_position(tap, sample_rows, batch->sequence) : 0;
    for (size_t i = 0; i < sample_rows; i++)
        if (run == 0 || mask[i / run % batch->sequence])
            visit(user, sequence_first ? i * batch->samples + sample : sample * sample_rows + i);
}

typedef struct packed_visit {
    const int32_t *slots;
    size_t run; /* the rows of one token */
    row_visitor visit;
    void *user;
} packed_visit;

static void visit_in_slot(void *user, size_t row)
{
    const packed_visit *p = user;
    const int32_t slot = p->slots[row / p->run];
    if (slot >= 0)
        p->visit(p->user, (size_t)slot * p->run + row % p->run);
}

void tap_visit_packed_rows(const qrt_tensor *tap, const qrt_tensor *slots,
                           const calibration_batch *batch, size_t sample, row_visitor visit,
                           void *user)
{
    const int64_t run = shape_count(tap->shape + 2, tap->rank - 3);
    const qrt_tensor padded = {.rank = 4,
                               .shape = (int64_t[]){slots->shape[0], slots->shape[1], run, 1}};
    tap_visit_rows(&padded, false, batch, sample, visit_in_slot,
                   &(packed_visit){slots->data, (size_t)run, visit, user});
}
