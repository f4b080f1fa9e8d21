#include "core/passes/passes.h"
#include "core/passes/rewrite.h"

/* Per-run scales come from other tools' models, where relaxing would change how values round. */
static bool comes_from_int8(const value *v)
{
    const node *linear = producer_of(v, OP_LINEAR);
    const qrt_quant *quant = linear ? linear->input_quant[LINEAR_X] : NULL;
    return quant && quant->granularity != QRT_PER_RUN;
}

void relax_attention(graph *g)
{
    FOR_EACH_NODE (n, g)
        if (n->op == OP_ATTENTION && comes_from_int8(n->inputs[ATTENTION_Q]) &&
            comes_from_int8(n->inputs[ATTENTION_K]) && comes_from_int8(n->inputs[ATTENTION_V]))
            node_set_attribute(g, n, ATTR_INT("relaxed", 1));
}
