/* f(Expand(x)) is Expand(f(x)) for an elementwise f, and the Expand goes altogether where another
 * operand supplies the shape. This brings a mask that was blown up to [batch, heads, queries, keys]
 * back to the axes that it really follows, however the exporter spelled it. */
#include "core/passes/rewrite.h"

enum { MAX_OPERANDS = 3 };

bool sink_expand(builder *b, node *n)
{
    if (!op_has(n->op, TRAIT_ELEMENTWISE) || n->input_count > MAX_OPERANDS)
        return false;
    value *inputs[MAX_OPERANDS] = {0};
    bool any = false;
    for (int i = 0; i < n->input_count; i++) {
        const node *expand = producer_of(n->inputs[i], OP_EXPAND);
        inputs[i] = expand ? expand->inputs[0] : n->inputs[i];
        any = any || expand;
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
