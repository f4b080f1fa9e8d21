/* Normalizations, as those of the graph or as reductions. */
#include "core/formats/lower/source_node.h"
#include "core/ops/nn/channels.h"

#define BERT_EPSILON 1e-12F

enum { OPSET_GROUP_SCALES_BY_CHANNEL = 21 };

static value *lower_instance_norm(source_node *src)
{
    const float epsilon = source_float(src, "epsilon", ONNX_EPSILON);
    return BUILD_WITH(&src->builder, OP_GROUP_NORM, ATTRS(ATTR_FLOAT("epsilon", epsilon)),
                      source_input(src, 0), source_input(src, 1), source_input(src, 2));
}

static value *lower_group_norm(source_node *src)
{
    value *x = source_input(src, 0);
    int64_t count = source_int(src, "num_groups", 0);
    source_ignore(src, "stash_type");
    if (!source_rank(src, x, 2, QRT_MAX_RANK))
        return x;
    if (count < 1 || source_extent(src, x, 1) % count != 0)
        return source_fail(src, QRT_INVALID, "num_groups must divide the channels");
    builder *b = &src->builder;
    value *inputs[] = {x, source_input(src, 1), source_input(src, 2)};
    for (int i = 1; src->opset < OPSET_GROUP_SCALES_BY_CHANNEL && i < 3; i++)
        inputs[i] =
            build_per_channel(b, inputs[i], dim_constant(b->graph->dims, count), x->shape[1]);
    const float epsilon = source_float(src, "epsilon", ONNX_EPSILON);
    return build(b, OP_GROUP_NORM,
                 ATTRS(ATTR_FLOAT("epsilon", epsilon), ATTR_INT("num_groups", count)), inputs, 3);
}

static value *lower_lp_norm(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    value *axes = graph_int64s(b->graph, (int64_t[]){source_axis(src, -1, x->rank)}, 1);
    int64_t order = source_int(src, "p", 2);
    if (order != 1 && order != 2)
        return source_fail(src, QRT_INVALID, "p must be 1 or 2");
    value *norm = build_onnx(b, order == 1 ? "ReduceL1" : "ReduceL2", NULL, VALUES(x, axes));
    value *is_zero = BUILD(b, OP_EQUAL, norm, number_like(b, x, 0));
    return BUILD(b, OP_DIV, x, BUILD(b, OP_WHERE, is_zero, number_like(b, x, 1), norm));
}

static value *lower_mean_variance_norm(source_node *src)
{
    const float epsilon = 1e-9F;
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    attribute listed = source_take(src, "axes", ATTRIBUTE_INTS);
    value *axes = listed.name ? graph_int64s(b->graph, listed.data, (int)listed.count)
                              : graph_int64s(b->graph, (int64_t[]){0, 2, 3}, 3);
    value *centred = BUILD(b, OP_SUB, x, BUILD(b, OP_REDUCE_MEAN, x, axes));
    value *variance = BUILD(b, OP_REDUCE_MEAN, BUILD(b, OP_MUL, centred, centred), axes);
    value *deviation = BUILD(b, OP_SQRT, variance);
    value *floor = number_like(b, x, source_float(src, "epsilon", epsilon));
    return BUILD(b, OP_DIV, centred, BUILD(b, OP_ADD, deviation, floor));
}

static value *lower_simplified_norm(source_node *src)
{
    source_ignore(src, "stash_type");
    return source_delegate(src, "RMSNormalization", src->inputs.items, 2);
}

/* Adds the bias before the skip input, so that both can fuse into the preceding Linear. */
static value *lower_skip_norm(source_node *src)
{
    enum { X, SKIP, GAMMA, BETA, SUM_OUTPUT = 3 };
    builder *b = &src->builder;
    bool simplified = strstr(src->op, "Simplified") != NULL;
    value *bias = source_input(src, simplified ? BETA : BETA + 1);
    value *sum = plus(b, plus(b, source_input(src, X), bias), source_input(src, SKIP));
    source_set_output(src, SUM_OUTPUT, sum);
    float epsilon = source_float(src, "epsilon", BERT_EPSILON);
    value *inputs[] = {sum, source_input(src, GAMMA), source_input(src, BETA)};
    return build(b, simplified ? OP_RMS_NORM : OP_LAYER_NORM, ATTRS(ATTR_FLOAT("epsilon", epsilon)),
                 inputs, simplified ? 2 : 3);
}

/* ---- ONNX Runtime's embeddings ---- */

enum { IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, EMBED_GAMMA, EMBED_BETA, MASK, POSITION_IDS };

/* After the mask, the quantized op has five scales, one for each weight, then five zero points. */
enum { EMBED_WEIGHTS = MASK - WORDS, QUANTIZED_EMBED_INPUTS = MASK + 1 + 2 * EMBED_WEIGHTS };

static bool is_quantized(const source_node *src)
{
    return strcmp(src->op, MICROSOFT "QEmbedLayerNormalization") == 0;
}

/* The weight in `slot` as floats: its rows at `ids`, or all of it if that is NULL. */
static value *embedding_weight(source_node *src, size_t slot, value *ids)
{
    builder *b = &src->builder;
    value *weight = source_input(src, slot);
    if (ids)
        weight = BUILD(b, OP_GATHER, weight, ids);
    if (!is_quantized(src))
        return weight;
    size_t scale = slot + EMBED_WEIGHTS + 1;
    return BUILD(b, OP_DEQUANTIZE, weight, source_input(src, scale),
                 source_input(src, scale + EMBED_WEIGHTS));
}

/* Output 1 is the number of tokens that the mask lets through in each sample. */
static value *lower_embed_norm(source_node *src)
{
    builder *b = &src->builder;
    graph *g = b->graph;
    value *ids = source_input(src, IDS), *mask = source_input(src, MASK);
    source_ignore(src, "mask_index_type");
    if (!source_input(src, EMBED_GAMMA) || !source_input(src, EMBED_BETA))
        source_fail(src, QRT_INVALID, "gamma or beta is missing");
    if (!source_rank(src, ids, 2, 2))
        return ids;
    value *positions = is_quantized(src) ? NULL : source_input(src, POSITION_IDS);
    value *sum = embedding_weight(src, WORDS, ids);
    sum = plus(b, sum,
               embedding_weight(src, POSITIONS,
                                positions ? positions : build_positions(b, ids->shape[1], 0)));
    if (source_input(src, SEGMENT_IDS))
        sum = plus(b, sum, embedding_weight(src, SEGMENTS, source_input(src, SEGMENT_IDS)));
    source_set_output(src, 2, sum);
    if (mask && !(mask->rank == 2 && dim_require_equal(mask->shape[1], ids->shape[1], src->name)))
        return source_fail(src, QRT_INVALID, "the mask and the ids differ in shape");
    value *open = mask ? BUILD(b, OP_EQUAL, mask, number_like(b, mask, 1))
                       : BUILD(b, OP_EXPAND, graph_scalar(g, QRT_BOOL, 0), BUILD(b, OP_SHAPE, ids));
    source_set_output(src, 1,
                      BUILD_WITH(b, OP_REDUCE_SUM, ATTRS(ATTR_INT("keepdims", 0)),
                                 build_cast(b, open, QRT_I32), graph_int64s(g, (int64_t[]){1}, 1)));
    float epsilon = source_float(src, "epsilon", BERT_EPSILON);
    value *gamma = embedding_weight(src, EMBED_GAMMA, NULL);
    return BUILD_WITH(b, OP_LAYER_NORM, ATTRS(ATTR_FLOAT("epsilon", epsilon)), sum, gamma,
                      embedding_weight(src, EMBED_BETA, NULL));
}

#define NO_STATISTICS "without the mean and inverse deviation outputs"

const lowered_op norm_ops[] = {
    {"InstanceNormalization", 3, 3, 1, lower_instance_norm, NULL},
    {"GroupNormalization", 3, 3, 1, lower_group_norm, NULL},
    {"LpNormalization", 1, 1, 1, lower_lp_norm, NULL},
    {"MeanVarianceNormalization", 1, 1, 1, lower_mean_variance_norm, NULL},
    {"SimplifiedLayerNormalization", 2, 2, 2, lower_simplified_norm, NO_STATISTICS},
    {MICROSOFT "SkipLayerNormalization", 3, 5, 4, lower_skip_norm, NO_STATISTICS},
    {MICROSOFT "SkipSimplifiedLayerNormalization", 3, 4, 4, lower_skip_norm, NO_STATISTICS},
    {MICROSOFT "EmbedLayerNormalization", 1, POSITION_IDS + 1, 3, lower_embed_norm, NULL},
    {MICROSOFT "QEmbedLayerNormalization", 1, QUANTIZED_EMBED_INPUTS, 2, lower_embed_norm, NULL},
    {0},
};
