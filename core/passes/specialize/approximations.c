/* An approximation before a quantization tips a few roundings, and each of those tips more in the
 * layers after it. qrt's own models are checked with the approximations. Another tool's model was
 * checked in that tool, so it gets none. */
#include "core/ops/nn/recurrent.h"
#include "core/passes/passes.h"
#include "core/passes/rewrite.h"

/* Only other tools write per-run scales, even if qrt has since quantized the rest of the model. */
static bool is_quantized_by_qrt(const graph *g)
{
    FOR_EACH_NODE (n, g) {
        const qrt_quant *quant = n->op == OP_LINEAR || n->op == OP_CONV ? n->input_quant[0] : NULL;
        if (quant && quant->granularity == QRT_PER_RUN)
            return false;
    }
    return graph_get_property(g, RECIPE_PROPERTY) != NULL;
}

static bool comes_from_int8(const value *v)
{
    const node *linear = producer_of(v, OP_LINEAR);
    return linear && linear->input_quant[LINEAR_X];
}

void choose_approximations(graph *g)
{
    g->exact = !is_quantized_by_qrt(g);
    FOR_EACH_NODE (n, g) {
        if (!g->exact && n->op == OP_ATTENTION && comes_from_int8(n->inputs[ATTENTION_Q]) &&
            comes_from_int8(n->inputs[ATTENTION_K]) && comes_from_int8(n->inputs[ATTENTION_V]))
            node_set_attribute(g, n, ATTR_INT("relaxed", 1));
        if (!g->exact && n->op == OP_RECURRENCE && recurrence_is_int8(n))
            node_set_attribute(g, n, ATTR_INT("relaxed", 1));
    }
}
