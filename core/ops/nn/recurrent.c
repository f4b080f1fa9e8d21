/* ONNX's RNN, GRU and LSTM, in FP32, with time as the first axis and all their outputs; and
 * Recurrence, as plugin.h defines it. The kernel keeps the states in the output tensors. */
#include "core/ops/nn/recurrent.h"

#include "core/ops/kernel.h"
#include "core/ops/math/quantize.h"
#include "core/ops/rule.h"

#include <math.h>

static bool has_direction(const node *n, const char *name)
{
    return strcmp(node_text(n, "direction", "forward"), name) == 0;
}

op_id recurrent_cell(const node *n)
{
    return n->op == OP_RECURRENCE ? op_find(node_text(n, "cell", "")) : n->op;
}

int64_t recurrent_gates(const node *n)
{
    const op_id cell = recurrent_cell(n);
    return cell == OP_LSTM ? LSTM_GATES : cell == OP_GRU ? GRU_GATES : 1;
}

int64_t recurrent_directions(const node *n)
{
    return 1 + has_direction(n, "bidirectional");
}

const node *recurrence_after(const node *n)
{
    const use *u = n->op == OP_LINEAR ? n->outputs[0]->uses : NULL;
    return u && u->node->op == OP_RECURRENCE && u->slot == RECURRENCE_X ? u->node : NULL;
}

bool recurrence_is_int8(const node *n)
{
    const node *linear = n->inputs[RECURRENCE_X]->producer;
    return node_quant(n, RECURRENCE_WEIGHT) && linear && linear->op == OP_LINEAR &&
           node_quant(linear, LINEAR_X);
}

const attribute *cell_attributes(arena *a, const node *n, const attribute *more)
{
    LIST(attribute) chosen = {0};
    for (size_t i = 0; i < n->attributes.count; i++) {
        const char *name = n->attributes.items[i].name;
        if (strcmp(name, "cell") != 0 && strcmp(name, "layout") != 0 &&
            strcmp(name, "relaxed") != 0)
            LIST_PUSH(a, chosen, n->attributes.items[i]);
    }
    for (; more && more->name; more++)
        LIST_PUSH(a, chosen, *more);
    LIST_PUSH(a, chosen, (attribute){0});
    return chosen.items;
}

/* ---- Activations ---- */

typedef enum function { SIGMOID, TANH, RELU, HARD_SIGMOID, FUNCTIONS } function;

typedef struct gate_function {
    function function;
    float alpha, beta;
} gate_function;

/* A cell applies ONNX's f to its gates, g to the new content, and h to an LSTM's cell state. */
enum { FUNCTION_F, FUNCTION_G, FUNCTION_H, CELL_FUNCTIONS };

static float float_at(const node *n, const char *name, size_t index, float absent)
{
    const attribute *list = node_attribute(n, name, ATTRIBUTE_FLOATS);
    return list && index < list->count ? ((const float *)list->data)[index] : absent;
}

/* Finds one direction's functions. False if `activations` has too few names, or an unknown one. */
static bool read_functions(const node *n, int64_t way, gate_function found[CELL_FUNCTIONS])
{
    static const char *const names[FUNCTIONS] = {"Sigmoid", "Tanh", "Relu", "HardSigmoid"};
    const int64_t count = recurrent_functions(recurrent_cell(n));
    const char *name = node_text(n, "activations", NULL);
    for (int64_t i = 0; i < CELL_FUNCTIONS; i++)
        found[i] = (gate_function){.function = i == FUNCTION_F && count > 1 ? SIGMOID : TANH};
    size_t hard_sigmoids = 0;
    for (int64_t i = 0; name && i < (way + 1) * count; i++) {
        const size_t length = strcspn(name, ",");
        function f = 0;
        while (f < FUNCTIONS &&
               (strlen(names[f]) != length || strncmp(names[f], name, length) != 0))
            f++;
        if (f == FUNCTIONS)
            return false;
        found[i % count] = (gate_function){f, float_at(n, "activation_alpha", hard_sigmoids, 0.2F),
                                           float_at(n, "activation_beta", hard_sigmoids, 0.5F)};
        hard_sigmoids += f == HARD_SIGMOID;
        name += length + (name[length] == ',');
    }
    return true;
}

static float clamped(float x, float low, float high)
{
    return x < low ? low : x > high ? high : x;
}

static float apply(gate_function f, float x)
{
    if (f.function == SIGMOID)
        return 1 / (1 + expf(-x));
    if (f.function == TANH)
        return tanhf(x);
    return f.function == RELU ? clamped(x, 0, INFINITY) : clamped(f.alpha * x + f.beta, 0, 1);
}

/* ---- Shapes ---- */

static qrt_status check_cell(const node *n, qrt_error *error)
{
    const int64_t size = node_int(n, "hidden_size", 0);
    const op_id cell = recurrent_cell(n);
    if (!op_is_recurrent(cell) || size < 1 || size > INT32_MAX ||
        n->output_count != op_row_of(cell)->max_outputs ||
        !(recurrent_directions(n) == 2 || has_direction(n, "forward") ||
          has_direction(n, "reverse")))
        return FAIL(error, QRT_INVALID,
                    "hidden_size, direction or the number of outputs is invalid");
    if (!(node_float(n, "clip", 1) > 0))
        return FAIL(error, QRT_INVALID, "clip must be above 0");
    gate_function functions[CELL_FUNCTIONS];
    if (!read_functions(n, recurrent_directions(n) - 1, functions))
        return FAIL(error, QRT_UNSUPPORTED,
                    "the activations %s are not supported; each must be Sigmoid, Tanh, Relu or "
                    "HardSigmoid, and each direction needs its own",
                    node_text(n, "activations", ""));
    return require_rank(n->inputs[0], 3, 3, error);
}

static qrt_status require_input(node *n, int slot, qrt_type type, dim_shape shape, qrt_error *error)
{
    TRY(require_type(node_input(n, slot), TYPE_SET(type), error));
    return require_shape(n, node_input(n, slot), &shape, error);
}

/* Checks the inputs from the lengths on, and sets the shapes of the final states. */
static qrt_status infer_states(graph *g, node *n, int lengths, const dim *batch, qrt_error *error)
{
    const int64_t size = node_int(n, "hidden_size", 0);
    const dim *ways = dim_constant(g->dims, recurrent_directions(n));
    const dim_shape state = {3, {ways, batch, dim_constant(g->dims, size)}};
    const int first = lengths - RECURRENT_LENGTHS;
    TRY(require_input(n, lengths, QRT_I32, (dim_shape){1, {batch}}, error));
    TRY(require_input(n, first + RECURRENT_H, QRT_F32, state, error));
    TRY(require_input(n, first + RECURRENT_C, QRT_F32, state, error));
    TRY(require_input(n, first + RECURRENT_PEEPHOLES, QRT_F32,
                      (dim_shape){2, {ways, dim_constant(g->dims, CELL_GATE * size)}}, error));
    for (int i = 1; i < n->output_count; i++)
        set_output(n, i, QRT_F32, &state);
    return QRT_OK;
}

static qrt_status infer_recurrent(graph *g, node *n, qrt_error *error)
{
    TRY(check_cell(n, error));
    const value *x = n->inputs[RECURRENT_X];
    const int64_t size = node_int(n, "hidden_size", 0);
    const dim *ways = dim_constant(g->dims, recurrent_directions(n));
    const dim *hidden = dim_constant(g->dims, size);
    const dim *gates = dim_constant(g->dims, recurrent_gates(n) * size);
    TRY(require_type(x, TYPE_SET(QRT_F32), error));
    TRY(require_input(n, RECURRENT_W, QRT_F32, (dim_shape){3, {ways, gates, x->shape[2]}}, error));
    TRY(require_input(n, RECURRENT_R, QRT_F32, (dim_shape){3, {ways, gates, hidden}}, error));
    TRY(require_input(n, RECURRENT_BIAS, QRT_F32, (dim_shape){2, {ways, dim_add(gates, gates)}},
                      error));
    set_output(n, 0, QRT_F32, &(dim_shape){4, {x->shape[0], ways, x->shape[1], hidden}});
    return infer_states(g, n, RECURRENT_LENGTHS, x->shape[1], error);
}

static qrt_status infer_recurrence(graph *g, node *n, qrt_error *error)
{
    TRY(check_cell(n, error));
    const value *x = n->inputs[RECURRENCE_X];
    const int64_t size = node_int(n, "hidden_size", 0);
    const dim *units = dim_constant(g->dims, recurrent_directions(n) * size);
    const dim *gates = dim_mul(units, dim_constant(g->dims, recurrent_gates(n)));
    const qrt_quant *quant = node_quant(n, RECURRENCE_WEIGHT);
    if (quant && quant->granularity == QRT_PER_CHANNEL && quant->axis != 0)
        return FAIL(error, QRT_UNSUPPORTED, "the weight's scales must follow its output channels");
    TRY(check_weights(n, RECURRENCE_WEIGHT, error));
    TRY(require_shape(n, n->inputs[RECURRENCE_WEIGHT],
                      &(dim_shape){2, {gates, dim_constant(g->dims, size)}}, error));
    TRY(require_input(n, RECURRENCE_X, QRT_F32, (dim_shape){3, {x->shape[0], x->shape[1], gates}},
                      error));
    TRY(require_input(n, RECURRENCE_BIAS, QRT_F32, (dim_shape){1, {units}}, error));
    set_output(n, 0, QRT_F32, &(dim_shape){3, {x->shape[0], x->shape[1], units}});
    return infer_states(g, n, RECURRENCE_LENGTHS, x->shape[!node_int(n, "layout", 0)], error);
}

/* ---- The kernel ---- */

/* One direction of one sample, at one time step. A NULL bias, `peepholes` or `h` is zeros. */
typedef struct cell {
    const node *node;
    int64_t width, size;
    gate_function functions[CELL_FUNCTIONS];
    float clip;
    const float *w; /* NULL if `x` is already the product */
    const tensor *r;
    int64_t first_row; /* of this direction, in `r` */
    const float *bias; /* ONNX's two biases of every gate */
    const float *reset_bias, *peepholes;
    const float *x, *h;
    float *next_h, *last_h, *c;
} cell;

static float from_input(const cell *c, int64_t gate, int64_t unit)
{
    const int64_t row = gate * c->size + unit;
    return (c->w ? dot_product(c->w + row * c->width, c->x, c->width) : c->x[row]) +
           (c->bias ? c->bias[row] : 0);
}

static float state_product(const cell *c, int64_t row, const float *h)
{
    if (c->r->type == QRT_F32)
        return dot_product((const float *)c->r->data + row * c->size, h, c->size);
    const qrt_quant *quant = node_quant(c->node, RECURRENCE_WEIGHT);
    const int32_t zero_point = quant_zero_point(quant, row);
    double sum = 0;
    for (int64_t i = 0; i < c->size; i++)
        sum += (double)(integer_at(c->r, row * c->size + i) - zero_point) * h[i];
    return (float)(sum * quant_scale(quant, row));
}

static float from_state(const cell *c, int64_t gate, int64_t unit, const float *h)
{
    const int64_t row = gate * c->size + unit;
    return (h ? state_product(c, c->first_row + row, h) : 0) +
           (c->bias ? c->bias[recurrent_gates(c->node) * c->size + row] : 0);
}

static float activate(const cell *c, int which, float sum)
{
    return apply(c->functions[which], clamped(sum, -c->clip, c->clip));
}

static float gate_sum(const cell *c, int64_t gate, int64_t unit)
{
    return from_input(c, gate, unit) + from_state(c, gate, unit, c->h);
}

static float gate_value(const cell *c, int64_t gate, int64_t unit)
{
    const float peeped = c->peepholes ? c->peepholes[gate * c->size + unit] * c->c[unit] : 0;
    return activate(c, FUNCTION_F, gate_sum(c, gate, unit) + peeped);
}

static void step_lstm(const cell *c, bool coupled)
{
    for (int64_t i = 0; i < c->size; i++) {
        const float admitted = gate_value(c, INPUT_GATE, i);
        c->c[i] = (coupled ? 1 - admitted : gate_value(c, FORGET_GATE, i)) * c->c[i] +
                  admitted * activate(c, FUNCTION_G, gate_sum(c, CELL_GATE, i));
        c->next_h[i] = gate_value(c, OUTPUT_GATE, i) * apply(c->functions[FUNCTION_H], c->c[i]);
    }
}

static void step_gru(const cell *c, bool resets_last)
{
    float *reset = c->last_h; /* scratch: last_h is written only after the final step */
    for (int64_t i = 0; i < c->size; i++)
        reset[i] = gate_value(c, RESET_GATE, i) * (resets_last ? 1 : c->h ? c->h[i] : 0);
    for (int64_t i = 0; i < c->size; i++) {
        const float sum = from_state(c, HIDDEN_GATE, i, resets_last ? c->h : reset) +
                          (c->reset_bias ? c->reset_bias[i] : 0);
        const float recalled = resets_last ? reset[i] * sum : sum;
        const float kept = gate_value(c, UPDATE_GATE, i);
        c->next_h[i] =
            (1 - kept) * activate(c, FUNCTION_G, from_input(c, HIDDEN_GATE, i) + recalled) +
            (c->h ? kept * c->h[i] : 0);
    }
}

static void take_step(const cell *c)
{
    if (c->c)
        step_lstm(c, node_int(c->node, "input_forget", 0));
    else if (recurrent_cell(c->node) == OP_GRU)
        step_gru(c, node_int(c->node, "linear_before_reset", 0));
    else
        for (int64_t i = 0; i < c->size; i++)
            c->next_h[i] = activate(c, FUNCTION_F, gate_sum(c, 0, i));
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

/* `slot` is that of ONNX's op, from RECURRENT_R on. */
static const tensor *operand(const kernel_call *call, int slot)
{
    return optional_input(call, call->node->op == OP_RECURRENCE ? recurrence_slot(slot) : slot);
}

static cell open_cell(const kernel_call *call, int64_t way, int64_t state)
{
    const node *n = call->node;
    const int64_t size = node_int(n, "hidden_size", 0), rows = recurrent_gates(n) * size;
    const bool is_lstm = recurrent_cell(n) == OP_LSTM;
    cell c = {.node = n,
              .width = call->inputs[0].shape[2],
              .size = size,
              .clip = node_float(n, "clip", INFINITY),
              .r = operand(call, RECURRENT_R),
              .first_row = way * rows,
              .h = part_of(operand(call, RECURRENT_H), state, size),
              .last_h = part_of(&call->outputs[1], state, size)};
    read_functions(n, way, c.functions);
    if (n->op == OP_RECURRENCE) {
        c.reset_bias = part_of(operand(call, RECURRENT_BIAS), way, size);
    } else {
        c.w = part_of(&call->inputs[RECURRENT_W], way, rows * c.width);
        c.bias = part_of(operand(call, RECURRENT_BIAS), way, 2 * rows);
    }
    if (is_lstm) {
        c.peepholes = part_of(operand(call, RECURRENT_PEEPHOLES), way, CELL_GATE * size);
        c.c = part_of(&call->outputs[2], state, size);
    }
    return c;
}

static void run_sequence(const kernel_call *call, int64_t way, int64_t sample, int64_t length)
{
    const node *n = call->node;
    const bool fused = n->op == OP_RECURRENCE, batch_first = node_int(n, "layout", 0);
    const tensor *x = call->inputs, *y = call->outputs;
    const int64_t ways = recurrent_directions(n);
    const int64_t steps = x->shape[batch_first], batch = x->shape[!batch_first];
    const int64_t state = way * batch + sample;
    cell c = open_cell(call, way, state);
    copy_state(c.c, length ? part_of(operand(call, RECURRENT_C), state, c.size) : NULL, c.size);
    const bool backwards = way == 1 || has_direction(n, "reverse");
    for (int64_t done = 0; done < steps; done++) {
        const int64_t time = backwards && done < length ? length - 1 - done : done;
        const int64_t row = batch_first ? sample * steps + time : time * batch + sample;
        c.x = part_of(x, row, c.width) + (fused ? c.first_row : 0);
        c.next_h = part_of(y, fused ? row * ways + way : time * ways * batch + state, c.size);
        if (done < length) {
            take_step(&c);
            c.h = c.next_h;
        } else {
            copy_state(c.next_h, NULL, c.size);
        }
    }
    copy_state(c.last_h, length ? c.h : NULL, c.size);
}

static qrt_status run_recurrent(const kernel_call *call)
{
    const tensor *lengths = operand(call, RECURRENT_LENGTHS), *states = &call->outputs[1];
    const int64_t steps = call->inputs[0].shape[node_int(call->node, "layout", 0) != 0];
    for (int64_t sample = 0; sample < states->shape[1]; sample++) {
        const int64_t length = lengths ? integer_at(lengths, sample) : steps;
        if (length < 0 || length > steps)
            return FAIL(call->error, QRT_INVALID,
                        "sequence length %lld is out of range for %lld time steps",
                        (long long)length, (long long)steps);
        for (int64_t way = 0; way < states->shape[0]; way++)
            run_sequence(call, way, sample, length);
    }
    return QRT_OK;
}

static uint32_t recurrent_version(const node *n)
{
    const bool is_plain = !node_text(n, "activations", NULL) && !node_int(n, "input_forget", 0) &&
                          !node_attribute(n, "clip", ATTRIBUTE_FLOAT);
    return is_plain ? 1 : 2;
}

#define CELL_ATTRIBUTES "activation_alpha activation_beta activations clip direction hidden_size"

#define RECURRENT_ROW(name, inputs, outputs, attributes)                                           \
    {                                                                                              \
        name, 0, RECURRENT_BIAS, inputs, outputs, CELL_ATTRIBUTES attributes, infer_recurrent,     \
            run_recurrent, recurrent_version                                                       \
    }

const op_row op_rnn = RECURRENT_ROW("RNN", RECURRENT_C, 2, "");
const op_row op_gru = RECURRENT_ROW("GRU", RECURRENT_C, 2, " linear_before_reset");
const op_row op_lstm = RECURRENT_ROW("LSTM", RECURRENT_INPUTS, 3, " input_forget");

const op_row op_recurrence = {
    "Recurrence",
    TRAIT_OWN,
    RECURRENCE_BIAS,
    RECURRENCE_INPUTS,
    3,
    CELL_ATTRIBUTES " cell input_forget layout linear_before_reset relaxed",
    infer_recurrence,
    run_recurrent,
};
