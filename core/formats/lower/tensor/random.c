/* The random ops, as arithmetic on the graph's standard normal and uniform numbers. */
#include "core/formats/lower/source_node.h"

value *source_random(source_node *src, bool normal, value *shape)
{
    builder *b = &src->builder;
    const attribute *given = source_peek(src, "seed");
    const float number = given && given->kind == ATTRIBUTE_INT /* as in Dropout */
                             ? (float)source_int(src, "seed", 0)
                             : source_float(src, "seed", 0);
    value *key = build(b, OP_RANDOM_KEY, given ? ATTRS(ATTR_FLOAT("seed", number)) : NULL, NULL, 0);
    return BUILD_WITH(b, OP_RANDOM, ATTRS(ATTR_INT("normal", normal)), key, shape);
}

/* RandomNormal, RandomUniform and their Like forms. */
static value *lower_random(source_node *src)
{
    builder *b = &src->builder;
    value *like = source_input(src, 0);
    const attribute listed = source_take(src, "shape", ATTRIBUTE_INTS);
    if (!like == !listed.name)
        return source_fail(src, QRT_INVALID, "needs either an input or the attribute \"shape\"");
    const bool normal = strstr(src->op, "Normal") != NULL;
    const float offset = source_float(src, normal ? "mean" : "low", 0);
    const float spread =
        normal ? source_float(src, "scale", 1) : source_float(src, "high", 1) - offset;
    value *y = source_random(src, normal,
                             like ? BUILD(b, OP_SHAPE, like)
                                  : graph_int64s(b->graph, listed.data, (int)listed.count));
    y = plus(b, times(b, y, spread), offset ? number_like(b, y, offset) : NULL);
    y = source_cast(src, y, "dtype", like ? like->type : QRT_F32);
    source_floats(src, y);
    return y;
}

static value *lower_bernoulli(source_node *src)
{
    builder *b = &src->builder;
    value *chance = source_required(src, 0);
    source_floats(src, chance);
    value *drawn = source_random(src, false, BUILD(b, OP_SHAPE, chance));
    return source_cast(src, BUILD(b, OP_LESS, drawn, build_cast(b, chance, QRT_F32)), "dtype",
                       chance->type);
}

/* A sample's class is the number of cumulative probabilities that a uniform number has reached. */
static value *lower_multinomial(source_node *src)
{
    builder *b = &src->builder;
    graph *g = b->graph;
    value *logits = source_required(src, 0);
    const dim *samples = dim_constant(g->dims, source_int(src, "sample_size", 1));
    if (!source_floats(src, logits) || !source_rank(src, logits, 2, 2))
        return logits;
    const dim *one = dim_constant(g->dims, 1), *batch = logits->shape[0];
    value *last_axis = graph_int64s(g, (int64_t[]){2}, 1);
    value *chances = BUILD(b, OP_SOFTMAX, build_cast(b, logits, QRT_F32));
    value *bounds = BUILD(b, OP_CUM_SUM, chances, graph_scalar(g, QRT_I64, 1));
    bounds = build_reshape(b, bounds, (const dim *[]){batch, one, logits->shape[1]}, 3);
    value *drawn =
        source_random(src, false, build_dims(b, (const dim *[]){batch, samples, one}, 3));
    /* Rounding may leave the total below 1. */
    drawn = BUILD(b, OP_MUL, drawn, BUILD(b, OP_REDUCE_MAX, bounds, last_axis));
    value *reached = build_cast(b, BUILD(b, OP_LESS_OR_EQUAL, bounds, drawn), QRT_I32);
    value *classes =
        BUILD_WITH(b, OP_REDUCE_SUM, ATTRS(ATTR_INT("keepdims", 0)), reached, last_axis);
    return source_cast(src, classes, "dtype", QRT_I32);
}

const lowered_op random_ops[] = {
    {"RandomNormal", 0, 0, 1, lower_random, NULL},
    {"RandomUniform", 0, 0, 1, lower_random, NULL},
    {"RandomNormalLike", 1, 1, 1, lower_random, NULL},
    {"RandomUniformLike", 1, 1, 1, lower_random, NULL},
    {"Bernoulli", 1, 1, 1, lower_bernoulli, NULL},
    {"Multinomial", 1, 1, 1, lower_multinomial, NULL},
    {0},
};
