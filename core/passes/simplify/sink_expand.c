/* Rewrites f(Expand(x)) as Expand(f(x)) for an elementwise f, and drops the Expand if another
 * operand supplies the shape. This shrinks a mask that was expanded to [batch, heads, queries,
 * keys] back to the axes along which it varies, however it was exported. */
#include "core/passes/rewrite.h"

enum { MAX_OPERANDS = 3 };

static bool only_repeats_ones(const node *tile)
{
    const value *x = tile->inputs[0];
    for (int axis = 0; axis < x->rank; axis++)
        if (!dim_is(x->shape[axis], 1) && x->shape[axis] != tile->outputs[0]->shape[axis])
            return false;
    return true;
}

/* The tensor that `v` broadcasts, or NULL. */
static value *expanded_source(graph *g, const value *v)
{
    const node *filled = producer_of(v, OP_CONSTANT_OF_SHAPE);
    if (filled) {
        const attribute *given = node_attribute(filled, "value", ATTRIBUTE_TENSOR);
        const tensor *fill = given ? given->data : NULL;
        return fill ? graph_constant(g, "", &(tensor){.type = fill->type, .data = fill->data})
                    : graph_scalar(g, QRT_F32, 0);
    }
    const node *n = v ? v->producer : NULL;
    return n && (n->op == OP_EXPAND || (n->op == OP_TILE && only_repeats_ones(n))) ? n->inputs[0]
                                                                                   : NULL;
}

/* The same, also through a view that only adds and removes axes of 1. */
static value *unexpanded(builder *b, const value *v)
{
    const value *wide = v ? past_views(v) : NULL;
    value *x = expanded_source(b->graph, wide);
    if (!x || wide == v)
        return x;
    const dim *shape[QRT_MAX_RANK];
    for (int axis = v->rank - 1, at = wide->rank; axis >= 0; axis--) {
        shape[axis] = v->shape[axis];
        if (dim_is(shape[axis], 1))
            continue;
        do
            at--;
        while (at >= 0 && dim_is(wide->shape[at], 1));
        if (at < 0 || wide->shape[at] != shape[axis])
            return NULL;
        const int own = at - (wide->rank - x->rank);
        shape[axis] = own < 0 ? dim_constant(b->graph->dims, 1) : x->shape[own];
    }
    const bool fits = dim_product(b->graph->dims, shape, v->rank) == value_count(b->graph, x);
    return fits ? build_reshape(b, x, shape, v->rank) : NULL;
}

bool sink_expand(builder *b, node *n)
{
    if (!op_has(n->op, TRAIT_ELEMENTWISE) || n->input_count > MAX_OPERANDS)
        return false;
    value *inputs[MAX_OPERANDS] = {0};
    bool any = false;
    for (int i = 0; i < n->input_count; i++) {
        value *source = unexpanded(b, n->inputs[i]);
        inputs[i] = source ? source : n->inputs[i];
        any = any || source;
    }
    const node *narrow = any ? build_like(b, n, inputs) : NULL;
    if (!narrow)
        return false;
    value *wide = n->outputs[0];
    value *result = narrow->outputs[0];
    if (!same_shape(result, wide))
        result = BUILD(b, OP_EXPAND, result, build_dims(b, wide->shape, wide->rank));
    return replace_value(b, wide, result);
}
