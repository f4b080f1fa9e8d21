/* f(Expand(x)) is Expand(f(x)) for an elementwise f, and the Expand goes altogether where another
 * operand supplies the shape. This brings a mask that was blown up to [batch, heads, queries, keys]
 * back to the axes that it really follows, however the exporter spelled it. */
#include "core/passes/rewrite.h"

enum { MAX_OPERANDS = 3 };

/* What `v` is an expansion of, or NULL. */
static value *unexpanded(graph *g, const value *v)
{
    const node *filled = producer_of(v, OP_CONSTANT_OF_SHAPE);
    if (filled) {
        const attribute *given = node_attribute(filled, "value", ATTRIBUTE_TENSOR);
        const tensor *fill = given ? given->data : NULL;
        return fill ? graph_constant(g, "", &(tensor){.type = fill->type, .data = fill->data})
                    : graph_scalar(g, QRT_F32, 0);
    }
    const node *expand = producer_of(v, OP_EXPAND);
    return expand ? expand->inputs[0] : NULL;
}

bool sink_expand(builder *b, node *n)
{
    if (!op_has(n->op, TRAIT_ELEMENTWISE) || n->input_count > MAX_OPERANDS)
        return false;
    value *inputs[MAX_OPERANDS] = {0};
    bool any = false;
    for (int i = 0; i < n->input_count; i++) {
        value *source = unexpanded(b->graph, n->inputs[i]);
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
