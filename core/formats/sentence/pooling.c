/* Every mode multiplies each token's vector by a weight that is 0 for padding, and then reduces
 * over the tokens. skip_padding recognizes that product, and the order of the sum does not depend
 * on the amount of padding. */
#include "core/formats/sentence/pooling.h"

#include "core/passes/rewrite.h"

#define SOURCE_PROPERTY "qrt.pooled_output"

#define LEAST_NORM 1e-12 /* what PyTorch's normalize divides a shorter vector by */
#define BELOW_ALL 1e9    /* what max pooling subtracts from padding */

static value *number(builder *b, double x)
{
    return graph_scalar(b->graph, QRT_F32, x);
}

static value *reduce(builder *b, op_id op, value *x, bool keeps_axis)
{
    return BUILD_WITH(b, op, ATTRS(ATTR_INT("keepdims", keeps_axis)), x,
                      graph_int64s(b->graph, (int64_t[]){1}, 1));
}

/* 1, 2, 3... at the pooled tokens, and 0 at the others. */
static value *count_tokens(builder *b, value *mask, bool from_end)
{
    value *counts = BUILD_WITH(b, OP_CUM_SUM, ATTRS(ATTR_INT("reverse", from_end)), mask,
                               graph_scalar(b->graph, QRT_I64, 1));
    return BUILD(b, OP_MUL, counts, mask);
}

/* Each token's weight, [batch, sequence]. */
static value *weigh_tokens(builder *b, pooling_mode mode, const pooled_tokens *tokens, value *mask)
{
    if (mode == POOL_WEIGHTED_MEAN)
        return tokens->numbered ? build_cast(b, tokens->mask, QRT_F32)
                                : count_tokens(b, mask, false);
    if (mode != POOL_CLS && mode != POOL_LAST_TOKEN)
        return mask;
    value *places = count_tokens(b, mask, mode == POOL_LAST_TOKEN);
    return build_cast(b, BUILD(b, OP_EQUAL, places, number(b, 1)), QRT_F32);
}

static value *pool(builder *b, pooling_mode mode, const pooled_tokens *tokens, value *x,
                   value *mask)
{
    /* skip_dead_rows recognizes this form. */
    if (mode == POOL_CLS && tokens->from_first)
        return BUILD_WITH(b, OP_GATHER, ATTRS(ATTR_INT("axis", 1)), x,
                          graph_scalar(b->graph, QRT_I64, 0));
    value *one = number(b, 1), *by_token = weigh_tokens(b, mode, tokens, mask);
    value *weights = BUILD(b, OP_UNSQUEEZE, by_token, graph_int64s(b->graph, (int64_t[]){2}, 1));
    value *weighted = BUILD(b, OP_MUL, x, weights);
    value *total = reduce(b, OP_REDUCE_SUM, by_token, true);
    if (mode == POOL_MAX) {
        value *penalty = BUILD(b, OP_MUL, BUILD(b, OP_SUB, one, weights), number(b, BELOW_ALL));
        value *greatest = reduce(b, OP_REDUCE_MAX, BUILD(b, OP_SUB, weighted, penalty), false);
        return BUILD(b, OP_MUL, greatest, BUILD(b, OP_MIN, total, one));
    }
    total = BUILD(b, OP_MAX, total, one);
    return BUILD(b, OP_DIV, reduce(b, OP_REDUCE_SUM, weighted, false),
                 mode == POOL_MEAN_SQRT_LENGTH ? BUILD(b, OP_SQRT, total) : total);
}

static value *add_step(builder *b, const embedding_step *step, value *x)
{
    graph *g = b->graph;
    b->name = step->activation ? POOLED_NAME "/Dense" : POOLED_NAME "/Normalize";
    if (step->activation)
        return BUILD_WITH(
            b, OP_LINEAR,
            ATTRS(ATTR_INT("transposed", 1), ATTR_TEXT("activation", step->activation)), x,
            graph_constant(g, POOLED_NAME "/Dense.weight", &step->weight),
            step->bias.data ? graph_constant(g, POOLED_NAME "/Dense.bias", &step->bias) : NULL,
            NULL);
    value *norm = BUILD(b, OP_SQRT, reduce(b, OP_REDUCE_SUM, BUILD(b, OP_MUL, x, x), true));
    return BUILD(b, OP_DIV, x, BUILD(b, OP_MAX, norm, number(b, LEAST_NORM)));
}

static value *add_modules(builder *b, const pooling *p, const pooled_tokens *tokens, value *x)
{
    /* An optimized graph computes in FP32, and narrows only its FP16 outputs. */
    const node *narrowing = producer_of(x, OP_CAST);
    x = build_cast(b, narrowing && narrowing->inputs[0]->type == QRT_F32 ? narrowing->inputs[0] : x,
                   QRT_F32);
    value *mask = tokens->mask ? build_cast(b, build_cast(b, tokens->mask, QRT_BOOL), QRT_F32)
                               : BUILD(b, OP_EXPAND, number(b, 1), build_dims(b, x->shape, 2));
    value *parts[POOLING_MODES] = {0};
    for (size_t i = 0; i < p->mode_count; i++)
        parts[i] = pool(b, p->modes[i], tokens, x, mask);
    x = p->mode_count == 1
            ? parts[0]
            : build(b, OP_CONCAT, ATTRS(ATTR_INT("axis", 1)), parts, (int)p->mode_count);
    for (size_t i = 0; i < p->steps.count; i++)
        x = add_step(b, &p->steps.items[i], x);
    return x;
}

qrt_status pooling_append(graph *g, const pooling *p, pooled_tokens tokens, qrt_error *error)
{
    builder b = {.graph = g, .name = POOLED_NAME "/Pooling", .error = error};
    pooling_remove(g);
    const graph_output source = g->outputs.items[tokens.output];
    value *embedding = add_modules(&b, p, &tokens, source.value);
    if (b.status == QRT_OK) {
        graph_add_output(g, POOLED_NAME, embedding);
        graph_set_property(g, SOURCE_PROPERTY, source.name);
    }
    graph_sweep(g);
    return b.status == QRT_OK ? graph_infer(g, error) : b.status;
}

void pooling_remove(graph *g)
{
    if (!pooling_source(g))
        return;
    graph_remove_output(g, g->outputs.count - 1);
    graph_sweep(g);
}

const char *pooling_source(const graph *g)
{
    const size_t count = g->outputs.count;
    const bool is_last = count > 1 && strcmp(g->outputs.items[count - 1].name, POOLED_NAME) == 0;
    return is_last ? graph_get_property(g, SOURCE_PROPERTY) : NULL;
}
