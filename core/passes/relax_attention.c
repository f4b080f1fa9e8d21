#include "core/passes/passes.h"
#include "core/passes/rewrite.h"
#include "core/passes/rounding.h"

static bool comes_from_int8(const value *v)
{
    const node *linear = producer_of(v, OP_LINEAR);
    return (linear && linear->input_quant[LINEAR_X]) || rounded_source(v, NULL);
}

void relax_attention(graph *g)
{
    FOR_EACH_NODE (n, g)
        if (n->op == OP_ATTENTION && comes_from_int8(n->inputs[ATTENTION_Q]) &&
            comes_from_int8(n->inputs[ATTENTION_K]) && comes_from_int8(n->inputs[ATTENTION_V]))
            node_set_attribute(g, n, ATTR_INT("relaxed", 1));
}
