/* An approximation before a quantization tips a few roundings, and each of those tips more in the
 * layers after it. qrt's own models are checked with the approximations. Another tool's model was
 * checked in that tool, so it gets none. */
#include "core/ops/nn/recurrent.h"
#include "core/passes/passes.h"
#include "core/passes/rewrite.h"

/* Only other tools write per-run scales, even if qrt has since quantized the rest of the model. */
static bool has_per_run_scales(const graph *g)
{
    FOR_EACH_NODE (n, g) {
        const qrt_quant *quant = n->op == OP_LINEAR || n->op == OP_CONV ? n->input_quant[0] : NULL;
        if (quant && quant->granularity == QRT_PER_RUN)
            return true;
    }
    return false;
}

/* The precision of the last layers that a value has been through. Listed from lowest to highest. */
typedef enum origin { NO_LAYER, INT8_LAYER, FLOAT_LAYER } origin;

/* The highest origin among the first `count` inputs of a node. */
static origin origin_of_inputs(const origin *origins, const node *n, int count)
{
    origin highest = NO_LAYER;
    for (int slot = 0; slot < count; slot++) {
        const value *v = n->inputs[slot];
        if (v && v->type == QRT_F32 && v->producer && origins[v->producer->id] > highest)
            highest = origins[v->producer->id];
    }
    return highest;
}

/* Whatever lies between the projections and Attention, such as a split, a norm or a rotation, its
 * operands have the noise of INT8. A projection that was kept in float keeps Attention in float. */
static void relax(graph *g)
{
    origin *origins = ARENA_NEW(g->arena, origin, g->node_ids);
    FOR_EACH_NODE (n, g) {
        const bool attends = n->op == OP_ATTENTION;
        if (n->op == OP_LINEAR || n->op == OP_CONV)
            origins[n->id] = n->input_quant[0] ? INT8_LAYER : FLOAT_LAYER;
        else
            origins[n->id] =
                origin_of_inputs(origins, n, attends ? ATTENTION_V + 1 : n->input_count);
        if (attends && origins[n->id] == INT8_LAYER)
            node_set_attribute(g, n, ATTR_INT("relaxed", 1));
        if (n->op == OP_RECURRENCE && recurrence_is_int8(n))
            node_set_attribute(g, n, ATTR_INT("relaxed", 1));
    }
}

void choose_approximations(graph *g)
{
    const graph_list graphs = graph_with_bodies(g->arena, g);
    bool exact = graph_get_property(g, RECIPE_PROPERTY) == NULL;
    for (size_t i = 0; i < graphs.count; i++)
        exact |= has_per_run_scales(graphs.items[i]);
    for (size_t i = 0; i < graphs.count; i++) {
        graphs.items[i]->exact = exact;
        if (!exact)
            relax(graphs.items[i]);
    }
}
