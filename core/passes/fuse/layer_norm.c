/* Fuses d / sqrt(mean(d * d) + epsilon) along the last axis. If d is x - mean(x), it is a layer
 * norm, which absorbs a following scale and shift. Otherwise it is an RMS norm, which absorbs a
 * scale. */
#include "core/passes/rewrite.h"

static const value *squared(const value *square)
{
    const node *product = producer_of(square, OP_MUL);
    return product && product->inputs[0] == product->inputs[1] ? product->inputs[0]
                                                               : operand_with(square, OP_POW, 2);
}

static const value *averaged_by_row(const value *v)
{
    return reduced_operand(v, OP_REDUCE_MEAN);
}

static bool is_deviation_of(mean_matcher *averaged, const value *deviation, const value *centred,
                            double *epsilon)
{
    const node *root = producer_of(deviation, OP_SQRT);
    const node *sum = root ? producer_of(root->inputs[0], OP_ADD) : NULL;
    for (int i = 0; sum && i < 2; i++)
        if (is_scalar(sum->inputs[i], epsilon) && squared(averaged(sum->inputs[!i])) == centred)
            return true;
    return false;
}

static const value *inverted(const value *inverse)
{
    const node *quotient = producer_of(inverse, OP_DIV);
    if (quotient && is_number(quotient->inputs[0], 1))
        return quotient->inputs[1];
    const node *reciprocal = producer_of(inverse, OP_RECIPROCAL);
    return reciprocal ? reciprocal->inputs[0] : operand_with(inverse, OP_POW, -1);
}

value *normalised_by(mean_matcher *averaged, const node *n, double *epsilon)
{
    if (n->op == OP_DIV)
        return is_deviation_of(averaged, n->inputs[1], n->inputs[0], epsilon) ? n->inputs[0] : NULL;
    for (int i = 0; n->op == OP_MUL && i < 2; i++)
        if (is_deviation_of(averaged, inverted(n->inputs[i]), n->inputs[!i], epsilon))
            return n->inputs[!i];
    return NULL;
}

/* If the only consumer of `*result` is an `op` with a vector, advances past it and returns that. */
static value *take_vector(graph *g, value **result, op_id op)
{
    const node *next = sole_consumer(*result, op);
    value *vector = next ? other_input(next, *result) : NULL;
    if (!vector || !is_channel_vector(vector, *result))
        return NULL;
    *result = next->outputs[0];
    return as_vector(g, vector);
}

static value *ones(graph *g, int64_t count)
{
    float *elements = ARENA_NEW(g->arena, float, (size_t)count);
    for (int64_t i = 0; i < count; i++)
        elements[i] = 1;
    return graph_constant(g, "ones", &(tensor){QRT_F32, 1, {count}, elements});
}

/* `scale` and `shift` may be NULL. */
static value *build_norm(builder *b, op_id op, double epsilon, value *x, value *scale, value *shift)
{
    value *inputs[] = {x, scale ? scale : ones(b->graph, x->shape[x->rank - 1]->value), shift};
    return build(b, op, ATTRS(ATTR_INT("axis", -1), ATTR_FLOAT("epsilon", (float)epsilon)), inputs,
                 shift ? 3 : 2);
}

/* ---- TensorFlow's spelling: x * factor + (shift - mean * factor) ---- */

/* The other operand, if `product` is a Mul of `factor`. */
static value *multiplied_by(const value *product, const value *factor)
{
    const node *n = producer_of(product, OP_MUL);
    return n && (n->inputs[0] == factor || n->inputs[1] == factor) ? other_input(n, factor) : NULL;
}

static bool is_inverse_deviation(const value *v, const value *x, const value *mean, double *epsilon)
{
    FOR_EACH_USE (u, mean)
        if (u->node->op == OP_SUB && u->node->inputs[0] == x &&
            is_deviation_of(averaged_by_row, inverted(v), u->node->outputs[0], epsilon))
            return true;
    return false;
}

/* If `factor` is scale / sqrt(variance(x) + epsilon), returns the scale vector; else NULL. */
static value *scale_in(const value *factor, const value *x, const value *mean, double *epsilon)
{
    const node *n = producer_of(factor, OP_MUL);
    for (int i = 0; n && i < 2; i++)
        if (is_channel_vector(n->inputs[i], x) &&
            is_inverse_deviation(n->inputs[!i], x, mean, epsilon))
            return n->inputs[i];
    return NULL;
}

static bool fuse_distributed(builder *b, node *sum, int slot)
{
    const node *scaled = producer_of(sum->inputs[slot], OP_MUL);
    const node *offset = producer_of(sum->inputs[!slot], OP_SUB);
    for (int i = 0; scaled && offset && i < 2; i++) {
        value *x = scaled->inputs[i], *factor = scaled->inputs[!i], *shift = offset->inputs[0];
        const value *mean = multiplied_by(offset->inputs[1], factor);
        double epsilon = 0;
        value *scale =
            reduced_operand(mean, OP_REDUCE_MEAN) == x ? scale_in(factor, x, mean, &epsilon) : NULL;
        if (!scale || !is_channel_vector(shift, x) || !same_shape(x, sum->outputs[0]))
            continue;
        scale = as_vector(b->graph, scale);
        shift = as_vector(b->graph, shift);
        return replace_value(b, sum->outputs[0],
                             build_norm(b, OP_LAYER_NORM, epsilon, x, scale, shift));
    }
    return false;
}

/* ---- The rules ---- */

bool fuse_layer_norm(builder *b, node *n)
{
    if (n->op == OP_ADD)
        return fuse_distributed(b, n, 0) || fuse_distributed(b, n, 1);
    double epsilon = 0;
    const node *difference = producer_of(normalised_by(averaged_by_row, n, &epsilon), OP_SUB);
    value *x = difference ? difference->inputs[0] : NULL;
    value *result = n->outputs[0];
    if (!x || reduced_operand(difference->inputs[1], OP_REDUCE_MEAN) != x || x->type != QRT_F32 ||
        !same_shape(x, result) || dim_fixed(x->shape[x->rank - 1]) < 0)
        return false;
    value *scale = take_vector(b->graph, &result, OP_MUL);
    value *shift = take_vector(b->graph, &result, OP_ADD);
    return replace_value(b, result, build_norm(b, OP_LAYER_NORM, epsilon, x, scale, shift));
}

/* A model with a tied head multiplies its last norm by a number. */
static bool absorb_factor(builder *b, node *product, int slot)
{
    const node *norm = sole_producer(product->inputs[slot], OP_RMS_NORM);
    value *factor = product->inputs[!slot];
    double number = 0;
    if (!norm || !norm->inputs[1]->data || !is_scalar(factor, &number) || factor->rank > 1)
        return false;
    b->name = norm->name;
    value *scale = BUILD(b, OP_MUL, norm->inputs[1], factor);
    const node *scaled = build_with_input(b, norm, 1, scale);
    return scaled && replace_value(b, product->outputs[0], scaled->outputs[0]);
}

/* Runs after fuse_layer_norm, which takes the centred norms. */
bool fuse_rms_norm(builder *b, node *n)
{
    if (n->op == OP_MUL && (absorb_factor(b, n, 0) || absorb_factor(b, n, 1)))
        return true;
    double epsilon = 0;
    value *x = normalised_by(averaged_by_row, n, &epsilon);
    value *result = n->outputs[0];
    if (!x || x->type != QRT_F32 || !same_shape(x, result) || dim_fixed(x->shape[x->rank - 1]) < 0)
        return false;
    value *scale = take_vector(b->graph, &result, OP_MUL);
    return replace_value(b, result, build_norm(b, OP_RMS_NORM, epsilon, x, scale, NULL));
}
