/* Ops that choose elements by comparing positions, or move them between axes. */
#include "core/formats/lower/source_node.h"
#include "core/ops/dynamic/computed_shapes.h"
#include "core/ops/nn/channels.h"

/* column - row, for each position of the last two axes of `x`. */
static value *diagonal_numbers(builder *b, const value *x)
{
    value *rows = build_positions(b, x->shape[x->rank - 2], 1);
    return BUILD(b, OP_SUB, build_positions(b, x->shape[x->rank - 1], 0), rows);
}

static value *lower_trilu(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0), *k = source_input(src, 1);
    op_id keeps = source_int(src, "upper", 1) ? OP_GREATER_OR_EQUAL : OP_LESS_OR_EQUAL;
    if (!source_rank(src, x, 2, QRT_MAX_RANK))
        return x;
    k = k ? build_reshape(b, k, NULL, 0) : graph_scalar(b->graph, QRT_I64, 0);
    value *kept = BUILD(b, keeps, diagonal_numbers(b, x), k);
    /* Other runtimes have no Where for bools, and could not load the saved model. */
    return x->type == QRT_BOOL ? BUILD(b, OP_AND, kept, x)
                               : BUILD(b, OP_WHERE, kept, x, number_like(b, x, 0));
}

static value *lower_eye_like(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    int64_t type = source_int(src, "dtype", x->type), k = source_int(src, "k", 0);
    if (!source_rank(src, x, 2, 2))
        return x;
    value *ones = BUILD(b, OP_EQUAL, diagonal_numbers(b, x), graph_int64s(b->graph, &k, 1));
    return BUILD_WITH(b, OP_CAST, ATTRS(ATTR_INT("to", type)), ones);
}

static value *lower_hardmax(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    int axis = source_axis(src, -1, x->rank);
    if (!source_ok(src))
        return x;
    value *best = BUILD_WITH(b, OP_ARG_MAX, ATTRS(ATTR_INT("axis", axis)), x);
    value *positions = build_positions(b, x->shape[axis], x->rank - 1 - axis);
    return build_cast(b, BUILD(b, OP_EQUAL, best, positions), x->type);
}

static value *lower_one_hot(source_node *src)
{
    enum { INDICES, DEPTH, OFF_AND_ON, OPSET_NEGATIVE_INDICES = 11 };
    builder *b = &src->builder;
    graph *g = b->graph;
    value *indices = build_cast(b, source_input(src, INDICES), QRT_I64);
    value *depth = build_cast(b, source_input(src, DEPTH), QRT_I64);
    int axis = source_axis(src, -1, indices->rank + 1);
    if (!source_rank(src, indices, 0, QRT_MAX_RANK - 1))
        return indices;
    depth = b->measures ? build_measured(b, depth) : depth;
    const dim *count = value_fixed_count(depth) == 1 ? value_element(g, depth, 0) : NULL;
    if (!count)
        return source_fail(src, QRT_UNSUPPORTED,
                           "its depth is not a scalar, or depends on tensor data");
    value *positions = build_positions(b, count, indices->rank - axis);
    indices = BUILD(b, OP_UNSQUEEZE, indices, graph_int64s(g, (int64_t[]){axis}, 1));
    if (src->opset >= OPSET_NEGATIVE_INDICES)
        indices = BUILD(b, OP_WHERE, BUILD(b, OP_LESS, indices, number_like(b, indices, 0)),
                        BUILD(b, OP_ADD, indices, build_dim(b, count, QRT_I64)), indices);
    value *hot = BUILD(b, OP_EQUAL, indices, positions);
    value *off = BUILD(b, OP_GATHER, source_input(src, OFF_AND_ON), graph_scalar(g, QRT_I64, 0));
    value *on = BUILD(b, OP_GATHER, source_input(src, OFF_AND_ON), graph_scalar(g, QRT_I64, 1));
    return BUILD(b, OP_WHERE, hot, on, off);
}

/* DepthToSpace and SpaceToDepth transpose between [N, H, block row, W, block column, C] and a
 * tensor whose channels are [row, column, C] in the mode DCR, or [C, row, column] in CRD. They are
 * channels-last, like the Convs that they usually lie between. */
static value *lower_blocks(source_node *src)
{
    enum { SPLIT_RANK = 6 };
    static const int64_t deep_orders[][SPLIT_RANK] = {{0, 1, 3, 2, 4, 5}, {0, 1, 3, 5, 2, 4}};
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    int64_t size = source_int(src, "blocksize", 0);
    const char *mode = source_text(src, "mode", "DCR");
    if (size < 1 || size > INT32_MAX || (strcmp(mode, "DCR") != 0 && strcmp(mode, "CRD") != 0))
        source_fail(src, QRT_INVALID, "needs a blocksize above 0, and the mode DCR or CRD");
    if (!source_rank(src, x, 4, 4))
        return x;
    bool to_depth = strcmp(src->op, "SpaceToDepth") == 0;
    const dim *side = dim_constant(b->graph->dims, size), *area = dim_mul(side, side);
    const dim *batch = x->shape[0];
    const dim *channels = to_depth ? x->shape[1] : dim_div(x->shape[1], area);
    const dim *height = to_depth ? dim_div(x->shape[2], side) : x->shape[2];
    const dim *width = to_depth ? dim_div(x->shape[3], side) : x->shape[3];
    const dim *wide[] = {batch, height, side, width, side, channels}, *deep[SPLIT_RANK];
    const int64_t *order = deep_orders[strcmp(mode, "CRD") == 0];
    int64_t inverse[SPLIT_RANK];
    for (int i = 0; i < SPLIT_RANK; i++) {
        deep[i] = wide[order[i]];
        inverse[order[i]] = i;
    }
    x = build_in_order(b, CHANNELS_LAST, x);
    value *moved = build_transpose(b, build_reshape(b, x, to_depth ? wide : deep, SPLIT_RANK),
                                   to_depth ? order : inverse);
    const dim *deep_result[] = {batch, height, width, dim_mul(channels, area)};
    const dim *wide_result[] = {batch, dim_mul(height, side), dim_mul(width, side), channels};
    return build_in_order(b, CHANNELS_FIRST,
                          build_reshape(b, moved, to_depth ? deep_result : wide_result, 4));
}

const lowered_op indexing_ops[] = {
    {"Trilu", 1, 2, 1, lower_trilu, NULL},
    {"EyeLike", 1, 1, 1, lower_eye_like, NULL},
    {"Hardmax", 1, 1, 1, lower_hardmax, NULL},
    {"OneHot", 3, 3, 1, lower_one_hot, NULL},
    {"DepthToSpace", 1, 1, 1, lower_blocks, NULL},
    {"SpaceToDepth", 1, 1, 1, lower_blocks, NULL},
    {0},
};
