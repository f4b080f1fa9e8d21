/* RNN, GRU and LSTM, in FP32, with time as the first axis, their default activations and all their
 * outputs. The kernel keeps the hidden and cell states in the output tensors. */
#include "core/ops/kernel.h"
#include "core/ops/rule.h"

#include <math.h>

/* The order of the gates within the weights. */
enum { INPUT_GATE, OUTPUT_GATE, FORGET_GATE, CELL_GATE, LSTM_GATES };
enum { UPDATE_GATE, RESET_GATE, HIDDEN_GATE, GRU_GATES };

static bool has_direction(const node *n, const char *name)
{
    return strcmp(node_text(n, "direction", "forward"), name) == 0;
}

static int64_t gate_count(const node *n)
{
    return n->op == OP_LSTM ? LSTM_GATES : n->op == OP_GRU ? GRU_GATES : 1;
}

static qrt_status infer_recurrent(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[RECURRENT_X];
    const int64_t size = node_int(n, "hidden_size", 0);
    const bool both = has_direction(n, "bidirectional");
    TRY(require_rank(x, 3, 3, error));
    if (size < 1 || size > INT32_MAX || n->output_count != op_row_of(n->op)->max_outputs ||
        !(both || has_direction(n, "forward") || has_direction(n, "reverse")))
        return FAIL(error, QRT_INVALID,
                    "hidden_size, direction or the number of outputs is invalid");
    const dim *ways = dim_constant(g->dims, 1 + both), *hidden = dim_constant(g->dims, size);
    const dim *gates = dim_constant(g->dims, gate_count(n) * size);
    const dim_shape state = {3, {ways, x->shape[1], hidden}};
    const dim_shape shapes[RECURRENT_INPUTS] = {
        [RECURRENT_X] = shape_of(x),
        [RECURRENT_W] = {3, {ways, gates, x->shape[2]}},
        [RECURRENT_R] = {3, {ways, gates, hidden}},
        [RECURRENT_BIAS] = {2, {ways, dim_add(gates, gates)}},
        [RECURRENT_LENGTHS] = {1, {x->shape[1]}},
        [RECURRENT_H] = state,
        [RECURRENT_C] = state,
        [RECURRENT_PEEPHOLES] = {2, {ways, dim_constant(g->dims, CELL_GATE * size)}}};
    for (int slot = 0; slot < n->input_count; slot++) {
        const qrt_type type = slot == RECURRENT_LENGTHS ? QRT_I32 : QRT_F32;
        TRY(require_type(n->inputs[slot], TYPE_SET(type), error));
        TRY(require_shape(n, n->inputs[slot], &shapes[slot], error));
    }
    set_output(n, 0, QRT_F32, &(dim_shape){4, {x->shape[0], ways, x->shape[1], hidden}});
    for (int i = 1; i < n->output_count; i++)
        set_output(n, i, QRT_F32, &state);
    return QRT_OK;
}

/* One direction of one sample, at one time step. A NULL `bias`, `peepholes` or `h` is zeros. */
typedef struct cell {
    int64_t width, size, gates;
    const float *w, *r, *bias, *peepholes;
    const float *x, *h;
    float *next_h, *last_h, *c;
} cell;

static float from_input(const cell *c, int64_t gate, int64_t unit)
{
    const int64_t row = gate * c->size + unit;
    return dot_product(c->w + row * c->width, c->x, c->width) + (c->bias ? c->bias[row] : 0);
}

static float from_state(const cell *c, int64_t gate, int64_t unit, const float *h)
{
    const int64_t row = gate * c->size + unit;
    return (h ? dot_product(c->r + row * c->size, h, c->size) : 0) +
           (c->bias ? c->bias[c->gates * c->size + row] : 0);
}

static float gate_sum(const cell *c, int64_t gate, int64_t unit)
{
    return from_input(c, gate, unit) + from_state(c, gate, unit, c->h);
}

static float gate_value(const cell *c, int64_t gate, int64_t unit)
{
    const float peeped = c->peepholes ? c->peepholes[gate * c->size + unit] * c->c[unit] : 0;
    return 1 / (1 + expf(-gate_sum(c, gate, unit) - peeped));
}

static void step_lstm(const cell *c)
{
    for (int64_t i = 0; i < c->size; i++) {
        c->c[i] = gate_value(c, FORGET_GATE, i) * c->c[i] +
                  gate_value(c, INPUT_GATE, i) * tanhf(gate_sum(c, CELL_GATE, i));
        c->next_h[i] = gate_value(c, OUTPUT_GATE, i) * tanhf(c->c[i]);
    }
}

static void step_gru(const cell *c, bool resets_last)
{
    float *reset = c->last_h; /* scratch: last_h is written only after the final step */
    for (int64_t i = 0; i < c->size; i++)
        reset[i] = gate_value(c, RESET_GATE, i) * (resets_last ? 1 : c->h ? c->h[i] : 0);
    for (int64_t i = 0; i < c->size; i++) {
        const float recalled = resets_last ? reset[i] * from_state(c, HIDDEN_GATE, i, c->h)
                                           : from_state(c, HIDDEN_GATE, i, reset);
        const float kept = gate_value(c, UPDATE_GATE, i);
        c->next_h[i] = (1 - kept) * tanhf(from_input(c, HIDDEN_GATE, i) + recalled) +
                       (c->h ? kept * c->h[i] : 0);
    }
}

/* Part `index` of a tensor made of parts of `count` elements; NULL if the tensor is absent. */
static float *part_of(const tensor *t, int64_t index, int64_t count)
{
    return t ? (float *)t->data + index * count : NULL;
}

static void copy_state(float *to, const float *from, int64_t size)
{
    for (int64_t i = 0; to && i < size; i++)
        to[i] = from ? from[i] : 0;
}

static void run_sequence(const kernel_call *call, int64_t way, int64_t sample, int64_t length)
{
    const node *n = call->node;
    const tensor *x = &call->inputs[RECURRENT_X], *y = call->outputs;
    const int64_t ways = y->shape[1], batch = y->shape[2], size = y->shape[3];
    const int64_t rows = gate_count(n) * size, state = way * batch + sample;
    cell c = {.width = x->shape[2],
              .size = size,
              .gates = gate_count(n),
              .w = part_of(&call->inputs[RECURRENT_W], way, rows * x->shape[2]),
              .r = part_of(&call->inputs[RECURRENT_R], way, rows * size),
              .bias = part_of(optional_input(call, RECURRENT_BIAS), way, 2 * rows),
              .peepholes =
                  part_of(optional_input(call, RECURRENT_PEEPHOLES), way, CELL_GATE * size),
              .h = part_of(optional_input(call, RECURRENT_H), state, size),
              .last_h = part_of(&call->outputs[1], state, size),
              .c = n->op == OP_LSTM ? part_of(&call->outputs[2], state, size) : NULL};
    copy_state(c.c, part_of(optional_input(call, RECURRENT_C), state, size), size);
    const bool backwards = way == 1 || has_direction(n, "reverse");
    for (int64_t done = 0; done < length; done++, c.h = c.next_h) {
        const int64_t time = backwards ? length - 1 - done : done;
        c.x = part_of(x, time * batch + sample, c.width);
        c.next_h = part_of(y, time * ways * batch + state, size);
        if (c.c)
            step_lstm(&c);
        else if (n->op == OP_GRU)
            step_gru(&c, node_int(n, "linear_before_reset", 0));
        else
            for (int64_t i = 0; i < size; i++)
                c.next_h[i] = tanhf(gate_sum(&c, 0, i));
    }
    copy_state(c.last_h, c.h, size);
    for (int64_t time = length; time < y->shape[0]; time++)
        copy_state(part_of(y, time * ways * batch + state, size), NULL, size);
}

static qrt_status run_recurrent(const kernel_call *call)
{
    const tensor *y = call->outputs, *lengths = optional_input(call, RECURRENT_LENGTHS);
    for (int64_t sample = 0; sample < y->shape[2]; sample++) {
        const int64_t length = lengths ? integer_at(lengths, sample) : y->shape[0];
        if (length < 0 || length > y->shape[0])
            return FAIL(call->error, QRT_INVALID,
                        "sequence length %lld is out of range for %lld time steps",
                        (long long)length, (long long)y->shape[0]);
        for (int64_t way = 0; way < y->shape[1]; way++)
            run_sequence(call, way, sample, length);
    }
    return QRT_OK;
}

#define RECURRENT_ROW(name, inputs, outputs, attributes)                                           \
    {                                                                                              \
        name, 0, RECURRENT_BIAS, inputs, outputs, attributes, infer_recurrent, run_recurrent       \
    }

const op_row op_rnn = RECURRENT_ROW("RNN", RECURRENT_C, 2, "direction hidden_size");
const op_row op_gru =
    RECURRENT_ROW("GRU", RECURRENT_C, 2, "direction hidden_size linear_before_reset");
const op_row op_lstm = RECURRENT_ROW("LSTM", RECURRENT_INPUTS, 3, "direction hidden_size");
