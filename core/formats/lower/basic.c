/* Constant, Dropout, and ops that are just another op under a different name. */
#include "core/formats/lower/source_node.h"

enum { OPSET_BOOL_DROPOUT_MASK = 10 };

static value *lower_constant(source_node *src)
{
    graph *g = src->builder.graph;
    const attribute *given = src->attributes.items;
    if (src->attributes.count != 1 || strncmp(given->name, "value", strlen("value")) != 0)
        return source_fail(src, QRT_INVALID, "needs exactly one value attribute");
    attribute from = source_take(
        src, given->name, strcmp(given->name, "value") == 0 ? ATTRIBUTE_TENSOR : given->kind);
    if (!source_ok(src) || from.kind == ATTRIBUTE_TEXT)
        return source_fail(src, QRT_UNSUPPORTED, "element type string is not supported");
    if (from.kind == ATTRIBUTE_TENSOR)
        return graph_constant(g, src->name, from.data);
    bool integers = from.kind == ATTRIBUTE_INT || from.kind == ATTRIBUTE_INTS;
    tensor content = {.type = integers ? QRT_I64 : QRT_F32,
                      .rank = from.kind == ATTRIBUTE_INTS || from.kind == ATTRIBUTE_FLOATS,
                      .shape = {(int64_t)from.count}};
    content.data = arena_copy(g->arena, from.data, tensor_bytes(&content));
    return graph_constant(g, src->name, &content);
}

enum { DROPOUT_X, DROPOUT_RATIO, DROPOUT_TRAINING };

static value *drop_at_random(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_required(src, DROPOUT_X), *ratio = source_input(src, DROPOUT_RATIO);
    source_floats(src, x);
    ratio = ratio ? build_cast(b, ratio, QRT_F32) : graph_scalar(b->graph, QRT_F32, 0.5);
    ratio = BUILD(b, OP_MUL, ratio, build_cast(b, source_input(src, DROPOUT_TRAINING), QRT_F32));
    ratio = build_reshape(b, ratio, NULL, 0);
    value *kept =
        BUILD(b, OP_GREATER_OR_EQUAL, source_random(src, false, BUILD(b, OP_SHAPE, x)), ratio);
    source_set_output(src, 1, kept);
    value *share = build_cast(b, BUILD(b, OP_SUB, number_like(b, ratio, 1), ratio), x->type);
    return BUILD(b, OP_WHERE, kept, BUILD(b, OP_DIV, x, share), number_like(b, x, 0));
}

static value *lower_dropout(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, DROPOUT_X);
    const value *training = source_input(src, DROPOUT_TRAINING);
    source_ignore(src, "ratio");
    if (training) {
        bool single = dim_is(value_count(b->graph, training), 1);
        const dim *mode = single ? value_element(b->graph, training, 0) : NULL;
        if (!mode || !dim_is(mode, 0))
            return drop_at_random(src);
    }
    source_ignore(src, "seed");
    if (src->output_count > 1) {
        qrt_type type = src->opset >= OPSET_BOOL_DROPOUT_MASK ? QRT_BOOL : x->type;
        src->outputs[1] =
            BUILD(b, OP_EXPAND, graph_scalar(b->graph, type, 1), BUILD(b, OP_SHAPE, x));
    }
    return x;
}

static value *lower_cast_like(source_node *src)
{
    source_ignore(src, "saturate");
    source_ignore(src, "round_mode");
    return build_cast(&src->builder, source_input(src, 0), source_input(src, 1)->type);
}

static value *lower_scatter(source_node *src)
{
    return source_delegate(src, "ScatterElements", src->inputs.items, (int)src->inputs.count);
}

const lowered_op basic_ops[] = {
    {"Constant", 0, 0, 1, lower_constant, NULL},
    {"Dropout", 1, 3, 2, lower_dropout, NULL},
    {"CastLike", 2, 2, 1, lower_cast_like, NULL},
    {"Scatter", 3, 3, 1, lower_scatter, NULL},
    {0},
};
