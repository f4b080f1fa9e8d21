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

static value *lower_sequence(source_node *src)
{
    static const int lstm[] = {1, 3, 0, 2, -1, -1, -1, -1}, rnn[] = {0, -1};
    static const int gru[][6] = {{0, 1, 2, -1, -1, -1}, {0, 1, 2, -1, -1, 3}};
    builder *b = &src->builder;
    const op_id op = src->op[0] == 'L' ? OP_LSTM : src->op[0] == 'G' ? OP_GRU : OP_RNN;
    const bool resets_last = op == OP_GRU && layer_flag(src, "linear_before_reset", false);
    const int *order = op == OP_LSTM ? lstm : op == OP_GRU ? gru[resets_last] : rnn;
    const int gates = op == OP_LSTM ? 4 : op == OP_GRU ? 3 : 1;
    const int64_t size = layer_int(src, "hidden_size", 0);
    source_default_activations(src, op);
    if (layer_real(src, "clip", 0) != 0 || size < 1 || size > INT32_MAX)
        return source_fail(src, QRT_UNSUPPORTED, "needs a hidden_size, and no clip");
    enum { LENGTHS, W, R, BIAS, LAST_INPUTS };
    value *const *given = src->inputs.items, *const *last = given + src->inputs.count - LAST_INPUTS;
    value *inputs[RECURRENT_INPUTS] = {[RECURRENT_X] = given[0],
                                       [RECURRENT_W] = in_order(b, last[W], size, order, gates),
                                       [RECURRENT_R] = in_order(b, last[R], size, order, gates),
                                       [RECURRENT_BIAS] =
                                           in_order(b, last[BIAS], size, order, 2 * gates),
                                       [RECURRENT_LENGTHS] = last[LENGTHS],
                                       [RECURRENT_H] = given[1],
                                       [RECURRENT_C] = op == OP_LSTM ? given[2] : NULL};
    const char *direction = source_text(src, "direction", "forward");
    const attribute *attributes =
        ATTRS(ATTR_INT("hidden_size", size), ATTR_TEXT("direction", direction),
              ATTR_INT(resets_last ? "linear_before_reset" : NULL, 1));
    return build_recurrent(src, op, attributes, inputs, (const int64_t[]){2, 1, 0, 3});
}

#define LIMITS "default activations only, without `clip`"

const lowered_op recurrent_layers[] = {
    {"RNNSequence", 6, 6, 2, lower_sequence, LIMITS},
    {"GRUSequence", 6, 6, 2, lower_sequence, LIMITS},
    {"LSTMSequence", 7, 7, 3, lower_sequence, LIMITS},
    {0},
};
