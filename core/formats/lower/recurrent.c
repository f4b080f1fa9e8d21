/* Converts RNN, GRU and LSTM to the graph's form: FP32, time first, and all outputs present. */
#include "core/formats/lower/source_node.h"

#include <strings.h>

void source_default_activations(source_node *src, op_id op)
{
    const char *usual = op == OP_LSTM  ? "sigmoid,tanh,tanh"
                        : op == OP_GRU ? "sigmoid,tanh"
                                       : "tanh";
    const char *given = source_text(src, "activations", usual);
    const char *for_both_ways = arena_printf(src->scratch, "%s,%s", usual, usual);
    char *compact = ARENA_NEW(src->scratch, char, strlen(given) + 1), *end = compact;
    for (const char *c = given; *c; c++)
        if (*c != ' ')
            *end++ = *c;
    if (strcasecmp(compact, usual) != 0 && strcasecmp(compact, for_both_ways) != 0)
        source_fail(src, QRT_UNSUPPORTED, "the activations %s are not supported, only %s", given,
                    usual);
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

static value *lower_recurrent(source_node *src)
{
    const op_id op = op_find(src->op);
    value *inputs[RECURRENT_INPUTS];
    for (size_t slot = 0; slot < COUNT_OF(inputs); slot++)
        inputs[slot] = source_input(src, slot);
    value *r = source_required(src, RECURRENT_R);
    if (!source_rank(src, r, 3, 3))
        return r;
    source_default_activations(src, op);
    source_refuse_flag(src, "input_forget");
    const char *direction = source_text(src, "direction", "forward");
    const attribute *attributes = ATTRS(
        ATTR_INT("hidden_size", source_int(src, "hidden_size", dim_fixed(r->shape[2]))),
        ATTR_TEXT("direction", direction), source_take(src, "linear_before_reset", ATTRIBUTE_INT));
    return build_recurrent(src, op, attributes, inputs,
                           source_int(src, "layout", 0) ? (const int64_t[]){2, 0, 1, 3} : NULL);
}

#define LIMITS "default activations only, without `clip`; runs in the reference kernels"

const lowered_op recurrent_ops[] = {
    {"RNN", RECURRENT_BIAS, RECURRENT_C, 2, lower_recurrent, LIMITS},
    {"GRU", RECURRENT_BIAS, RECURRENT_C, 2, lower_recurrent, LIMITS},
    {"LSTM", RECURRENT_BIAS, RECURRENT_INPUTS, 3, lower_recurrent, LIMITS},
    {0},
};
