/* Writes a conv_network into a graph: the layers, then the pools, then the Muls that undo folded
 * factors for the nodes that read floats. */
#include "quant/conv/convolutions.h"

#include "core/ops/math/quantize.h"
#include "core/passes/rewrite.h"
#include "quant/conv/factor_record.h"
#include "quant/conv/folding.h"
#include "quant/conv/pointwise.h"

/* Quantization that the file already has is left unchanged. */
static void annotate_convolution(const conv_network *net, annotator *an, node *conv)
{
    const conv_scheme *s = &net->schemes[conv->id];
    const float *factors = net->folded[conv->outputs[0]->id];
    filter f = s->filter;
    if (factors)
        f = scale_filter(an->graph->arena, &f, factors, s->input_quant->scales[0]);
    if (factors && node_attribute(conv, "max", ATTRIBUTE_FLOAT)) {
        /* Saturation now does the clipping, so the bound is raised out of the way. */
        const float greatest = greatest_magnitude(factors, channels_of(conv->outputs[0]));
        node_set_attribute(an->graph, conv,
                           ATTR_FLOAT("max", node_float(conv, "max", 0) * greatest));
    }
    if (f.bias)
        annotate_bias(an, conv, f.bias);
    annotate_constant(an, conv, CONV_WEIGHT, &f.weight);
    conv->input_quant[CONV_X] = s->input_quant;
    if (!conv->input_quant[CONV_RESIDUAL])
        conv->input_quant[CONV_RESIDUAL] = s->residual_quant;
    if (s->sum_quant && !node_attribute(conv, "sum_scale", ATTRIBUTE_FLOAT))
        quantize_conv_sums(an->graph, conv, s->sum_quant);
}

/* ---- Pools ---- */

/* The annotation that all consumers of `v` share, ignoring pools that have none. A pool cannot
 * share an annotation that has a pre-scale. */
static const qrt_quant *common_annotation(const value *v, bool *needs_floats)
{
    const qrt_quant *common = NULL;
    *needs_floats = v->output_count > 0;
    FOR_EACH_USE (u, v) {
        const qrt_quant *own = node_quant(u->node, u->slot);
        if (!own && op_has_window(u->node->op) && u->node->op != OP_CONV)
            continue;
        *needs_floats |=
            !own || own->pre_scale || !op_has_window(u->node->op) || (common && own != common);
        common = own;
    }
    return *needs_floats ? NULL : common;
}

/* A pool reads INT8 where that saves an INT8 Conv from writing floats. Max commutes with
 * quantization, so a MaxPool loses nothing by taking its consumers' parameters. */
static void annotate_pool(const conv_network *net, node *pool)
{
    const value *x = pool->inputs[0];
    const layer_settings *source = x->producer ? net->fixed[x->producer->id] : NULL;
    bool needs_floats = false, pooled_needs_floats = false;
    const qrt_quant *quant = common_annotation(x, &needs_floats);
    if (!source || needs_floats || node_quant(pool, 0) || pool->output_count > 1)
        return;
    /* The last sum of a chain of residuals stays in float, and its factors may not suit it. */
    if (x->producer->inputs[CONV_RESIDUAL] && !net->schemes[x->producer->id].sum_quant)
        return;
    if (!quant && pool->op == OP_MAX_POOL && x->use_count == 1)
        quant = common_annotation(pool->outputs[0], &pooled_needs_floats);
    quant = quant ? quant : feature_map_annotation(net, x, source);
    pool->input_quant[0] = quant->pre_scale ? NULL : quant;
}

/* ---- Consumers of floats ---- */

static void undo_factors(const conv_network *net, annotator *an, node *producer)
{
    value *v = producer->outputs[0];
    LIST(use) float_readers = {0};
    FOR_EACH_USE (u, v)
        if (!reads_folded(u, net->fixed))
            LIST_PUSH(an->scratch, float_readers, *u);
    if (float_readers.count == 0 && v->output_count == 0)
        return;
    float *inverses = ARENA_NEW(an->graph->arena, float, channels_of(v));
    for (size_t c = 0; c < channels_of(v); c++)
        inverses[c] = 1 / net->folded[v->id][c];
    value *undone = annotate_unsmoothing(an, producer, inverses);
    for (size_t i = 0; i < float_readers.count; i++)
        node_set_input(float_readers.items[i].node, float_readers.items[i].slot, undone);
    for (size_t i = 0; i < an->graph->outputs.count; i++)
        if (an->graph->outputs.items[i].value == v)
            graph_set_output(an->graph, i, undone);
}

void annotate_convolutions(const conv_network *net, annotator *an)
{
    const graph *original = net->cache->scheme_context->graph;
    layer_factors *folded = ARENA_NEW(an->scratch, layer_factors, original->node_ids);
    FOR_EACH_NODE (n, original) {
        if (net->fixed[n->id])
            folded[n->id] =
                (layer_factors){net->folded[n->inputs[CONV_X]->id], net->folded[n->outputs[0]->id]};
        if (net->settings[n->id] && !net->schemes[n->id].per_pixel)
            annotate_convolution(net, an, an->nodes[n->id]);
    }
    record_factors(an->graph, folded, original->node_ids);
    FOR_EACH_NODE (n, original)
        if (net->folded[n->outputs[0]->id])
            undo_factors(net, an, an->nodes[n->id]);
    FOR_EACH_NODE (n, original)
        if (op_has_window(n->op) && n->op != OP_CONV)
            annotate_pool(net, an->nodes[n->id]);
    /* Last, since the tables above do not know the new nodes. */
    FOR_EACH_NODE (n, original) {
        const conv_scheme *s = &net->schemes[n->id];
        if (s->per_pixel)
            replace_by_linear(an, an->nodes[n->id], &s->filter, s->input_quant);
    }
}
