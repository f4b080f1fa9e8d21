/* Cases for Recurrence. They are batch-first, but for one, so that samples can be run alone. */
#include "check/layers.h"

#include "core/ops/nn/recurrent.h"

#include <math.h>

/* For a state that is rounded to 15 bits. */
#define ROUNDED_STATE_TOLERANCE 1e-3

typedef struct recurrent_form {
    const char *name;
    op_id cell;
    int64_t size;
    const char *direction;
    const attribute *more; /* attributes, or NULL */
    bool time_first, with_states, with_lengths, with_peepholes, feeds_linear;
} recurrent_form;

static const attribute *attributes_of(check_case *c, const recurrent_form *f, bool relaxed)
{
    graph *g = c->builder.graph;
    const attribute *usual =
        ATTRS(ATTR_TEXT("cell", op_row_of(f->cell)->name), ATTR_INT("hidden_size", f->size),
              ATTR_TEXT("direction", f->direction), ATTR_INT("layout", !f->time_first),
              ATTR_INT("relaxed", relaxed));
    node holder = {0};
    for (const attribute *given = usual; given->name; given++)
        node_set_attribute(g, &holder, *given);
    for (const attribute *given = f->more; given && given->name; given++)
        node_set_attribute(g, &holder, *given);
    LIST_PUSH(g->arena, holder.attributes, (attribute){0});
    return holder.attributes.items;
}

static value *add_recurrence(check_case *c, const recurrent_form *f, scheme how, bool relaxed)
{
    const int64_t ways = strcmp(f->direction, "bidirectional") == 0 ? 2 : 1, size = f->size;
    const int64_t gates = f->cell == OP_LSTM ? LSTM_GATES : f->cell == OP_GRU ? GRU_GATES : 1;
    const int64_t width = ways * gates * size;
    const weights r = random_weights(c, how, SHAPE(width, size), 0, 1 / sqrt((double)size));
    const qrt_quant *quants[RECURRENCE_INPUTS] = {[RECURRENCE_WEIGHT] = r.quant};
    value *inputs[RECURRENCE_INPUTS] = {[RECURRENCE_WEIGHT] = r.value};
    inputs[RECURRENCE_X] = case_input(
        c, QRT_F32, f->time_first ? SHAPE(LENGTH, BATCH, width) : SHAPE(BATCH, LENGTH, width),
        REALS);
    if (f->cell == OP_GRU)
        inputs[RECURRENCE_BIAS] = case_constant(c, QRT_F32, SHAPE(ways * size), REALS);
    if (f->with_lengths)
        inputs[RECURRENCE_LENGTHS] =
            BUILD(&c->builder, OP_MIN, case_input(c, QRT_I32, SHAPE(BATCH), DRAW(0, 9, 5)),
                  build_dim(&c->builder, c->length, QRT_I32));
    for (int i = 0; f->with_states && i < (f->cell == OP_LSTM ? 2 : 1); i++)
        inputs[RECURRENCE_H + i] = case_input(c, QRT_F32, SHAPE(ways, BATCH, size), REALS);
    if (f->with_peepholes)
        inputs[RECURRENCE_PEEPHOLES] =
            case_constant(c, QRT_F32, SHAPE(ways, CELL_GATE * size), DRAW(-0.3, 0.01, 60));
    const node *n = build_node(&c->builder, OP_RECURRENCE, attributes_of(c, f, relaxed), inputs,
                               RECURRENCE_INPUTS, quants, op_row_of(f->cell)->max_outputs);
    for (int i = 1; n && !c->samples_independent && i < n->output_count; i++)
        case_output(c, n->outputs[i]);
    return n ? n->outputs[0] : inputs[RECURRENCE_X];
}

static void add_form(suite *s, const recurrent_form *f, const precision *p, bool relaxed)
{
    static const precision int8 = {"", STATIC_U8, CHANNELS_I8};
    const double tolerance = f->feeds_linear  ? INT8_CHAIN_TOLERANCE
                             : relaxed        ? RELAXED_TOLERANCE
                             : p->weight.type ? ROUNDED_STATE_TOLERANCE
                                              : FP32_TOLERANCE;
    check_case *c = add_case(s, tolerance, "Recurrence: %s, %s", f->name, p->name);
    c->samples_independent =
        strcmp(f->direction, "forward") == 0 && !f->time_first && !f->with_states;
    value *y = add_recurrence(c, f, p->weight, relaxed);
    if (f->feeds_linear && c->builder.status == QRT_OK) {
        const dense head = {.depth = dim_fixed(y->shape[2]), .width = 5};
        y = linear(c, &int8, &head, y, annotate_input(c, int8.input, head.depth), NULL);
    }
    case_output(c, y);
}

void add_recurrence_cases(suite *s)
{
    const attribute *resets_last = ATTRS(ATTR_INT("linear_before_reset", 1));
    const attribute *unusual =
        ATTRS(ATTR_TEXT("activations", "HardSigmoid,Tanh,Relu,Sigmoid,HardSigmoid,Tanh"),
              ((attribute){"activation_alpha", ATTRIBUTE_FLOATS, 2, (const float[]){0.25F, 0.1F}}),
              ATTR_FLOAT("clip", 1.5F), ATTR_INT("input_forget", 1));
    const recurrent_form forms[] = {
        {"LSTM", OP_LSTM, 67, "forward", .more = NULL},
        {"LSTM both ways", OP_LSTM, 19, "bidirectional", .with_states = true, .with_lengths = true},
        {"LSTM with every option", OP_LSTM, 9, "bidirectional", unusual, .with_peepholes = true},
        {"LSTM before a Linear", OP_LSTM, 21, "bidirectional", .with_lengths = true,
         .feeds_linear = true},
        {"GRU", OP_GRU, 70, "reverse", .time_first = true, .with_states = true},
        {"GRU that resets last", OP_GRU, 33, "forward", .more = resets_last},
        {"RNN", OP_RNN, 37, "bidirectional", .with_states = true},
    };
    static const precision fp32 = {"fp32", FLOATS, FLOATS}, uint8 = {"uint8", FLOATS, CHANNELS_U8},
                           int8 = {"int8, relaxed", FLOATS, CHANNELS_I8};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        add_form(s, &forms[i], &fp32, false);
        add_form(s, &forms[i], &uint8, false);
        add_form(s, &forms[i], &int8, true);
    }
    /* Weights so large that threads may share one sequence. */
    add_form(s, &(recurrent_form){"wide GRU", OP_GRU, 200, "forward", .more = NULL}, &fp32, false);
}
