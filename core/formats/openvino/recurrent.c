/* Recurrent layers. They are batch-first, and have one bias where ONNX has two: one for the input's
 * product and one for the state's. */
#include "core/formats/openvino/layers.h"

/* Reorders the gates of `x` along axis 1 as `order` lists them. A negative entry gives zeros. */
static value *in_order(builder *b, value *x, int64_t size, const int *order, int count)
{
    enum { MAX_GATES = 8 };
    dim_table *table = b->graph->dims;
    value *parts[MAX_GATES];
    for (int i = 0; i < count; i++) {
        const int64_t first = order[i] < 0 ? 0 : order[i] * size;
        parts[i] =
            build_slice(b, x, 1, dim_constant(table, first), dim_constant(table, first + size));
        if (order[i] < 0)
            parts[i] = BUILD(b, OP_MUL, parts[i], number_like(b, x, 0));
    }
    return build(b, OP_CONCAT, ATTRS(ATTR_INT("axis", 1)), parts, count);
}

enum { LENGTHS, W, R, BIAS, LAST_INPUTS };

/* `given` has the input and the states, and `last` the other inputs of a sequence. */
static value *build_sequence(source_node *src, value *const *given, value *const *last)
{
    static const int lstm[] = {1, 3, 0, 2, -1, -1, -1, -1}, rnn[] = {0, -1};
    static const int gru[][6] = {{0, 1, 2, -1, -1, -1}, {0, 1, 2, -1, -1, 3}};
    builder *b = &src->builder;
    const op_id op = src->op[0] == 'L' ? OP_LSTM : src->op[0] == 'G' ? OP_GRU : OP_RNN;
    const bool resets_last = op == OP_GRU && layer_flag(src, "linear_before_reset", false);
    const int *order = op == OP_LSTM ? lstm : op == OP_GRU ? gru[resets_last] : rnn;
    const int gates = op == OP_LSTM ? 4 : op == OP_GRU ? 3 : 1;
    const int64_t size = layer_int(src, "hidden_size", 0);
    if (size < 1 || size > INT32_MAX)
        return source_fail(src, QRT_INVALID, "needs a hidden_size");
    value *inputs[RECURRENT_INPUTS] = {[RECURRENT_X] = given[0],
                                       [RECURRENT_W] = in_order(b, last[W], size, order, gates),
                                       [RECURRENT_R] = in_order(b, last[R], size, order, gates),
                                       [RECURRENT_BIAS] =
                                           in_order(b, last[BIAS], size, order, 2 * gates),
                                       [RECURRENT_LENGTHS] = last[LENGTHS],
                                       [RECURRENT_H] = given[1],
                                       [RECURRENT_C] = op == OP_LSTM ? given[2] : NULL};
    const char *direction = source_text(src, "direction", "forward");
    const char *activations = source_activations(src, op);
    const attribute clip = ATTR_FLOAT("clip", (float)layer_real(src, "clip", 0));
    const attribute resetting = ATTR_INT("linear_before_reset", 1);
    attribute attributes[6] = {ATTR_INT("hidden_size", size), ATTR_TEXT("direction", direction)};
    attribute *next = attributes + 2;
    if (activations && strcmp(direction, "bidirectional") == 0)
        activations = arena_printf(src->scratch, "%s,%s", activations, activations);
    if (activations)
        *next++ = ATTR_TEXT("activations", activations);
    if (*(const float *)clip.data != 0)
        *next++ = clip;
    if (resets_last)
        *next = resetting;
    return build_recurrent(src, op, attributes, inputs, (const int64_t[]){2, 1, 0, 3});
}

static value *lower_sequence(source_node *src)
{
    value *const *given = src->inputs.items;
    return build_sequence(src, given, given + src->inputs.count - LAST_INPUTS);
}

/* A cell is a sequence of one step, and gives only the states. */
static value *lower_cell(source_node *src)
{
    enum { MOST_STATES = 2, OPSET_PLAIN_LSTM = 4 };
    builder *b = &src->builder;
    const size_t states = src->inputs.count - (LAST_INPUTS - W) - 1;
    if (states == MOST_STATES && src->opset < OPSET_PLAIN_LSTM)
        return source_fail(src, QRT_UNSUPPORTED, "version 1 is not supported");
    value *given[1 + MOST_STATES], *last[LAST_INPUTS] = {0}, *outputs[1 + MOST_STATES] = {0};
    for (size_t i = 0; i <= states; i++)
        given[i] = with_axis(b, source_input(src, i), 1);
    for (size_t i = W; i < LAST_INPUTS; i++)
        last[i] = with_axis(b, source_input(src, states + i), 0);
    source_node step = *src;
    step.outputs = outputs;
    step.output_count = 1 + states;
    build_sequence(&step, given, last);
    *b = step.builder;
    if (!source_ok(src))
        return given[0];
    for (size_t i = 0; i < states; i++)
        source_set_output(src, i, without_axis(b, outputs[1 + i], 1));
    return src->outputs[0];
}

const lowered_op recurrent_layers[] = {
    {"RNNCell", 5, 5, 1, lower_cell, NULL},
    {"GRUCell", 5, 5, 1, lower_cell, NULL},
    {"LSTMCell", 6, 6, 2, lower_cell, NULL},
    {"RNNSequence", 6, 6, 2, lower_sequence, NULL},
    {"GRUSequence", 6, 6, 2, lower_sequence, NULL},
    {"LSTMSequence", 7, 7, 3, lower_sequence, NULL},
    {0},
};
