/* Every mode multiplies each token's vector by a weight that is 0 for padding, and then reduces
 * over the tokens. skip_padding recognizes that product, and the order of the sum does not depend
 * on the amount of padding. */
#include "core/formats/sentence/pooling.h"

#include "core/passes/rewrite.h"

#define SOURCE_PROPERTY "qrt.pooled_output"

#define LEAST_NORM 1e-12   /* what PyTorch's normalize divides a shorter vector by */
#define NORM_EPSILON 1e-5F /* the default of PyTorch's LayerNorm */
#define BELOW_ALL 1e9      /* what max pooling subtracts from padding */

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

/* NULL if the tensor has no data. */
static value *parameter(builder *b, const char *name, const tensor *t)
{
    return t->data ? graph_constant(b->graph, name, t) : NULL;
}

static value *add_linear(builder *b, value *x, value *weight, value *bias, const char *activation)
{
    return BUILD_WITH(b, OP_LINEAR,
                      ATTRS(ATTR_INT("transposed", 1), ATTR_TEXT("activation", activation)), x,
                      weight, bias, NULL);
}

static value *add_dense(builder *b, const embedding_step *step, value *x)
{
    const bool sigmoid = strcmp(step->activation, "sigmoid") == 0;
    const bool softmax = strcmp(step->activation, "softmax") == 0;
    b->name = POOLED_NAME "/Dense";
    value *y = add_linear(b, x, parameter(b, POOLED_NAME "/Dense.weight", &step->weight),
                          parameter(b, POOLED_NAME "/Dense.bias", &step->bias),
                          sigmoid || softmax ? "none" : step->activation);
    if (sigmoid || softmax)
        y = BUILD(b, sigmoid ? OP_SIGMOID : OP_SOFTMAX, y);
    value *projection = parameter(b, POOLED_NAME "/Dense.residual", &step->projection);
    if (projection)
        x = add_linear(b, x, projection, NULL, "none");
    return step->adds_input ? BUILD(b, OP_ADD, y, x) : y;
}

static value *list_of(builder *b, int64_t only)
{
    return graph_int64s(b->graph, &only, 1);
}

static value *add_step(builder *b, const embedding_step *step, value *x)
{
    switch (step->kind) {
    case STEP_DENSE:
        return add_dense(b, step, x);
    case STEP_LAYER_NORM:
        b->name = POOLED_NAME "/LayerNorm";
        return BUILD_WITH(b, OP_LAYER_NORM,
                          ATTRS(ATTR_INT("axis", -1), ATTR_FLOAT("epsilon", NORM_EPSILON)), x,
                          parameter(b, POOLED_NAME "/LayerNorm.weight", &step->weight),
                          parameter(b, POOLED_NAME "/LayerNorm.bias", &step->bias));
    case STEP_TRUNCATE:
        b->name = POOLED_NAME "/Truncate";
        return BUILD(b, OP_SLICE, x, list_of(b, 0), list_of(b, (int64_t)step->kept), list_of(b, 1));
    default:
        b->name = POOLED_NAME "/Normalize";
        value *squares = BUILD(b, OP_REDUCE_SUM, BUILD(b, OP_MUL, x, x), list_of(b, -1));
        return BUILD(b, OP_DIV, x,
                     BUILD(b, OP_MAX, BUILD(b, OP_SQRT, squares), number(b, LEAST_NORM)));
    }
}

static value *add_modes(builder *b, const pooling *p, const pooled_tokens *tokens, value *x)
{
    b->name = POOLED_NAME "/Pooling";
    value *mask = tokens->mask ? build_cast(b, build_cast(b, tokens->mask, QRT_BOOL), QRT_F32)
                               : BUILD(b, OP_EXPAND, number(b, 1), build_dims(b, x->shape, 2));
    value *parts[POOLING_MODES] = {0};
    for (size_t i = 0; i < p->mode_count; i++)
        parts[i] = pool(b, p->modes[i], tokens, x, mask);
    return p->mode_count == 1
               ? parts[0]
               : build(b, OP_CONCAT, ATTRS(ATTR_INT("axis", 1)), parts, (int)p->mode_count);
}

static value *add_modules(builder *b, const pooling *p, const pooled_tokens *tokens, value *x)
{
    /* An optimized graph computes in FP32, and narrows only its FP16 outputs. */
    const node *narrowing = producer_of(x, OP_CAST);
    x = build_cast(b, narrowing && narrowing->inputs[0]->type == QRT_F32 ? narrowing->inputs[0] : x,
                   QRT_F32);
    for (size_t i = 0; i < p->token_steps; i++)
        x = add_step(b, &p->steps.items[i], x);
    if (p->mode_count > 0)
        x = add_modes(b, p, tokens, x);
    for (size_t i = p->token_steps; i < p->steps.count; i++)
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
        graph_add_output(g, p->name, embedding);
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

static bool last_output_is(const graph *g, const char *name)
{
    return g->outputs.count > 1 && strcmp(g->outputs.items[g->outputs.count - 1].name, name) == 0;
}

const char *pooling_source(const graph *g)
{
    const bool is_last = last_output_is(g, POOLED_NAME) || last_output_is(g, SCORES_FEATURE);
    return is_last ? graph_get_property(g, SOURCE_PROPERTY) : NULL;
}

bool pooling_gives_scores(const graph *g)
{
    return pooling_source(g) && last_output_is(g, SCORES_FEATURE);
}
