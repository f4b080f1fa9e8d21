/* Converts RNN, GRU and LSTM to the graph's form: FP32, time first, and all outputs present. */
#include "core/formats/lower/source_node.h"

#include <strings.h>

const char *source_activations(source_node *src, op_id op)
{
    static const char *const names[] = {"Sigmoid", "Tanh", "Relu", "HardSigmoid"};
    const char *usual = op == OP_LSTM  ? "Sigmoid,Tanh,Tanh"
                        : op == OP_GRU ? "Sigmoid,Tanh"
                                       : "Tanh";
    const char *given = source_text(src, "activations", usual);
    char *compact = ARENA_NEW(src->scratch, char, strlen(given) + 1), *end = compact;
    for (const char *c = given; *c; c++)
        if (*c != ' ')
            *end++ = *c;
    for (char *name = compact; *name; name += *name == ',') {
        const size_t length = strcspn(name, ",");
        for (size_t i = 0; i < COUNT_OF(names); i++)
            if (strlen(names[i]) == length && strncasecmp(name, names[i], length) == 0)
                memcpy(name, names[i], length);
        name += length;
    }
    const char *for_both_ways = arena_printf(src->scratch, "%s,%s", usual, usual);
    return strcmp(compact, usual) == 0 || strcmp(compact, for_both_ways) == 0 ? NULL : compact;
}

value *build_recurrent(source_node *src, op_id op, const attribute *attributes, value *const *given,
                       const int64_t *batch_first)
{
    static const int64_t swap[] = {1, 0, 2};
    builder *b = &src->builder;
    const op_row *row = op_row_of(op);
    const qrt_type type = given[RECURRENT_X]->type;
    value *inputs[RECURRENT_INPUTS] = {0};
    for (int slot = 0; slot < row->max_inputs; slot++) {
        value *v = given[slot];
        const bool has_batch = slot == RECURRENT_X || slot == RECURRENT_H || slot == RECURRENT_C;
        if (v && batch_first && has_batch && source_rank(src, v, 3, 3))
            v = build_transpose(b, v, swap);
        inputs[slot] = v ? build_cast(b, v, slot == RECURRENT_LENGTHS ? QRT_I32 : QRT_F32) : NULL;
    }
    const node *n = build_node(b, op, attributes, inputs, row->max_inputs, NULL, row->max_outputs);
    for (size_t i = 0; n && i < src->output_count; i++) {
        value *y = n->outputs[i];
        y = batch_first ? build_transpose(b, y, i ? swap : batch_first) : y;
        src->outputs[i] = build_cast(b, y, type);
    }
    return n ? src->outputs[0] : given[RECURRENT_X];
}

/* `inputs` has the op's inputs, with float weights. */
static value *lower_cell(source_node *src, op_id op, value *const *inputs)
{
    const char *activations = source_activations(src, op);
    const char *direction = source_text(src, "direction", "forward");
    const int64_t size = source_int(src, "hidden_size", dim_fixed(inputs[RECURRENT_R]->shape[2]));
    const bool batch_first = source_int(src, "layout", 0);
    const attribute optional[] = {source_take(src, "activation_alpha", ATTRIBUTE_FLOATS),
                                  source_take(src, "activation_beta", ATTRIBUTE_FLOATS),
                                  source_take(src, "clip", ATTRIBUTE_FLOAT),
                                  source_take(src, "input_forget", ATTRIBUTE_INT),
                                  source_take(src, "linear_before_reset", ATTRIBUTE_INT)};
    attribute attributes[COUNT_OF(optional) + 4] = {ATTR_INT("hidden_size", size),
                                                    ATTR_TEXT("direction", direction)};
    size_t count = 2;
    if (activations)
        attributes[count++] = ATTR_TEXT("activations", activations);
    for (size_t i = 0; i < COUNT_OF(optional); i++) {
        const attribute *a = &optional[i];
        const bool does_nothing = !a->name || (a->kind == ATTRIBUTE_FLOATS && !activations) ||
                                  (a->kind == ATTRIBUTE_INT && *(const int64_t *)a->data == 0);
        if (!does_nothing)
            attributes[count++] = *a;
    }
    source_part(src, NULL);
    return build_recurrent(src, op, attributes, inputs,
                           batch_first ? (const int64_t[]){2, 0, 1, 3} : NULL);
}

static value *lower_recurrent(source_node *src)
{
    value *inputs[RECURRENT_INPUTS];
    for (size_t slot = 0; slot < COUNT_OF(inputs); slot++)
        inputs[slot] = source_input(src, slot);
    value *r = source_required(src, RECURRENT_R);
    return source_rank(src, r, 3, 3) ? lower_cell(src, op_find(src->op), inputs) : r;
}

/* ---- ONNX Runtime's DynamicQuantizeLSTM ---- */

enum { W_SCALE = RECURRENT_INPUTS, W_ZERO_POINT, R_SCALE, R_ZERO_POINT, DYNAMIC_LSTM_INPUTS };

/* Its weights are [directions, depth, rows], with a scale and a zero point for each direction or
 * for each row. Gives them as LSTM's, from a dequantized matrix with a scale for each row. */
static value *dequantized_weights(source_node *src, size_t slot, size_t scale_slot)
{
    value *integers = source_required(src, slot), *parameters[2];
    builder *b = source_part(src, "dequantize_weight");
    if (!source_rank(src, integers, 3, 3))
        return integers;
    const dim *shape[] = {integers->shape[0], integers->shape[2], integers->shape[1]};
    const dim *rows = dim_mul(shape[0], shape[1]);
    for (size_t i = 0; i < COUNT_OF(parameters); i++) {
        value *v = source_input(src, scale_slot + i);
        if (!v)
            return source_fail(src, QRT_INVALID, "input %zu is missing", scale_slot + i);
        v = BUILD(b, OP_EXPAND, v->rank == 1 ? along_axis(b, v, 0, 2) : v, build_dims(b, shape, 2));
        parameters[i] = build_reshape(b, v, &rows, 1);
    }
    value *matrix = build_reshape(b, build_transpose(b, integers, (int64_t[]){0, 2, 1}),
                                  (const dim *[]){rows, shape[2]}, 2);
    matrix = BUILD_WITH(b, OP_DEQUANTIZE, ATTRS(ATTR_INT("axis", 0)), matrix, parameters[0],
                        parameters[1]);
    return build_reshape(b, matrix, shape, 3);
}

/* The input is quantized as ONNX Runtime does it. That runtime also rounds the whole batch's hidden
 * state to 8 bits at each step, which only adds noise, and is left out. */
static value *lower_dynamic_lstm(source_node *src)
{
    value *inputs[RECURRENT_INPUTS];
    for (size_t slot = 0; slot < COUNT_OF(inputs); slot++)
        inputs[slot] = source_input(src, slot);
    inputs[RECURRENT_W] = dequantized_weights(src, RECURRENT_W, W_SCALE);
    inputs[RECURRENT_R] = dequantized_weights(src, RECURRENT_R, R_SCALE);
    builder *b = source_part(src, "quantize");
    const node *rounded = build_node(b, OP_DYNAMIC_QUANTIZE, NULL, inputs, 1, NULL, 3);
    if (!rounded)
        return inputs[RECURRENT_X];
    inputs[RECURRENT_X] = build(b, OP_DEQUANTIZE, NULL, rounded->outputs, 3);
    return lower_cell(src, OP_LSTM, inputs);
}

#define LIMITS "the activations Sigmoid, Tanh, Relu and HardSigmoid"

const lowered_op recurrent_ops[] = {
    {"RNN", RECURRENT_BIAS, RECURRENT_C, 2, lower_recurrent, LIMITS},
    {"GRU", RECURRENT_BIAS, RECURRENT_C, 2, lower_recurrent, LIMITS},
    {"LSTM", RECURRENT_BIAS, RECURRENT_INPUTS, 3, lower_recurrent, LIMITS},
    {MICROSOFT "DynamicQuantizeLSTM", RECURRENT_BIAS, DYNAMIC_LSTM_INPUTS, 3, lower_dynamic_lstm,
     "as LSTM; the hidden state is not rounded to 8 bits"},
    {0},
};
