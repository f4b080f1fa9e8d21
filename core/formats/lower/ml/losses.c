/* The classification losses. */
#include "core/formats/lower/source_node.h"

enum { SCORES, LABELS, WEIGHTS };

static value *total_of(builder *b, value *x)
{
    return BUILD_WITH(b, OP_REDUCE_SUM, ATTRS(ATTR_INT("keepdims", 0)), x);
}

static value *likelihood_loss(source_node *src, value *logarithms)
{
    builder *b = &src->builder;
    graph *g = b->graph;
    value *labels = build_cast(b, source_required(src, LABELS), QRT_I64);
    const attribute ignored = source_take(src, "ignore_index", ATTRIBUTE_INT);
    const char *reduction = source_text(src, "reduction", "mean");
    if (!source_floats(src, logarithms) || !source_rank(src, logarithms, 2, QRT_MAX_RANK))
        return logarithms;
    value *zero = number_like(b, logarithms, 0), *class_axis = graph_int64s(g, (int64_t[]){1}, 1);
    value *skipped =
        ignored.name ? BUILD(b, OP_EQUAL, labels, graph_int64s(g, ignored.data, 1)) : NULL;
    if (skipped)
        labels = BUILD(b, OP_WHERE, skipped, number_like(b, labels, 0), labels);
    value *chosen = BUILD_WITH(b, OP_GATHER_ELEMENTS, ATTRS(ATTR_INT("axis", 1)), logarithms,
                               BUILD(b, OP_UNSQUEEZE, labels, class_axis));
    value *weights = source_input(src, WEIGHTS)
                         ? BUILD(b, OP_GATHER, source_input(src, WEIGHTS), labels)
                         : BUILD(b, OP_EXPAND, number_like(b, zero, 1), BUILD(b, OP_SHAPE, labels));
    value *losses =
        BUILD(b, OP_MUL, BUILD(b, OP_NEG, BUILD(b, OP_SQUEEZE, chosen, class_axis)), weights);
    if (skipped) {
        losses = BUILD(b, OP_WHERE, skipped, zero, losses);
        weights = BUILD(b, OP_WHERE, skipped, zero, weights);
    }
    if (strcmp(reduction, "none") == 0)
        return losses;
    if (strcmp(reduction, "sum") == 0)
        return total_of(b, losses);
    if (strcmp(reduction, "mean") != 0)
        return source_fail(src, QRT_UNSUPPORTED, "the reduction \"%s\" is not supported",
                           reduction);
    return BUILD(b, OP_DIV, total_of(b, losses), total_of(b, weights));
}

static value *lower_likelihood_loss(source_node *src)
{
    return likelihood_loss(src, source_required(src, SCORES));
}

static value *lower_cross_entropy(source_node *src)
{
    value *logarithms = BUILD_WITH(&src->builder, OP_LOG_SOFTMAX, ATTRS(ATTR_INT("axis", 1)),
                                   source_required(src, SCORES));
    source_set_output(src, 1, logarithms);
    return likelihood_loss(src, logarithms);
}

const lowered_op loss_ops[] = {
    {"NegativeLogLikelihoodLoss", 2, 3, 1, lower_likelihood_loss, NULL},
    {"SoftmaxCrossEntropyLoss", 2, 3, 2, lower_cross_entropy, NULL},
    {0},
};
