/* Ops along a time axis: reversing it, writing into a cache, and convolving with a history. */
#include "core/formats/lower/source_node.h"

/* Positions, with one for each element of `like`. */
static value *expanded_to(builder *b, value *positions, value *like)
{
    return BUILD(b, OP_EXPAND, positions, BUILD(b, OP_SHAPE, like));
}

static value *lower_reverse_sequence(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_required(src, 0);
    const int64_t batch = source_int(src, "batch_axis", 1), time = source_int(src, "time_axis", 0);
    if ((batch != 0 && batch != 1) || time != 1 - batch)
        return source_fail(src, QRT_INVALID, "the batch axis and the time axis must be 0 and 1");
    if (!source_rank(src, x, 2, QRT_MAX_RANK))
        return x;
    value *lengths = build_reshape(b, source_required(src, 1), &x->shape[batch], 1);
    lengths = along_axis(b, lengths, (int)batch, x->rank);
    value *steps = build_positions(b, x->shape[time], x->rank - 1 - (int)time);
    value *mirrored = BUILD(b, OP_SUB, offset_by(b, lengths, -1), steps);
    value *sources = BUILD(b, OP_WHERE, BUILD(b, OP_LESS, steps, lengths), mirrored, steps);
    return BUILD_WITH(b, OP_GATHER_ELEMENTS, ATTRS(ATTR_INT("axis", time)), x,
                      expanded_to(b, sources, x));
}

static value *lower_tensor_scatter(source_node *src)
{
    enum { CACHE, UPDATE, STARTS };
    builder *b = &src->builder;
    value *cache = source_required(src, CACHE), *update = source_required(src, UPDATE);
    value *starts = source_input(src, STARTS);
    const int rank = cache->rank, axis = source_axis(src, -2, rank);
    const char *mode = source_text(src, "mode", "linear");
    const bool circular = strcmp(mode, "circular") == 0;
    if (axis == 0 || (!circular && strcmp(mode, "linear") != 0))
        source_fail(src, QRT_INVALID, "needs an axis above 0, and the mode linear or circular");
    if (!source_rank(src, update, rank, rank))
        return cache;
    value *places = plus(b, build_positions(b, update->shape[axis], rank - 1 - axis),
                         starts ? along_axis(b, starts, 0, rank) : NULL);
    if (circular)
        places = BUILD(b, OP_MOD, places, build_dim(b, cache->shape[axis], QRT_I64));
    return BUILD_WITH(b, OP_SCATTER_ELEMENTS, ATTRS(ATTR_INT("axis", axis)), cache,
                      expanded_to(b, places, update), update);
}

static value *lower_causal_conv(source_node *src)
{
    enum { X, WEIGHT, BIAS, PAST, TIME = 2, MAX_DILATION = 1 << 20 };
    builder *b = &src->builder;
    graph *g = b->graph;
    value *x = source_required(src, X), *weight = source_required(src, WEIGHT);
    const int64_t dilation = source_int(src, "dilation", 1);
    const char *activation = source_text(src, "activation", "none");
    const bool gated = strcmp(activation, "silu") == 0 || strcmp(activation, "swish") == 0;
    if (dilation < 1 || dilation > MAX_DILATION || (!gated && strcmp(activation, "none") != 0))
        source_fail(src, QRT_INVALID, "needs a dilation above 0, and the activation none or silu");
    if (!source_rank(src, x, 3, 3) || !source_rank(src, weight, 3, 3))
        return x;
    const int64_t history = (source_extent(src, weight, TIME) - 1) * dilation;
    const dim *kept = dim_constant(g->dims, history);
    value *past = source_input(src, PAST);
    value *joined =
        past
            ? BUILD_WITH(b, OP_CONCAT, ATTRS(ATTR_INT("axis", TIME)),
                         build_reshape(b, past, (const dim *[]){x->shape[0], x->shape[1], kept}, 3),
                         x)
            : BUILD(b, OP_PAD, x, graph_int64s(g, (int64_t[]){0, 0, history, 0, 0, 0}, 6));
    source_set_output(src, 1,
                      build_slice(b, joined, TIME, x->shape[TIME], dim_add(x->shape[TIME], kept)));
    value *y = build_onnx(b, "Conv",
                          ATTRS(ATTR_INT("group", source_extent(src, weight, 0)),
                                ATTR_INTS("dilations", &dilation, 1)),
                          VALUES(joined, weight, source_input(src, BIAS)));
    return gated ? build_onnx(b, "Swish", NULL, VALUES(y)) : y;
}

const lowered_op series_ops[] = {
    {"ReverseSequence", 2, 2, 1, lower_reverse_sequence, NULL},
    {"TensorScatter", 2, 3, 1, lower_tensor_scatter, NULL},
    {"CausalConvWithState", 2, 4, 2, lower_causal_conv, "at least one step"},
    {0},
};
