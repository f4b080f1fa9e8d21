#include "quant/linear/annotate.h"

#include "core/ops/builder.h"

annotator annotator_create(arena *scratch, graph *g)
{
    annotator an = {scratch, g, .nodes = ARENA_NEW(scratch, node *, g->node_ids)};
    FOR_EACH_NODE (n, g)
        an.nodes[n->id] = n;
    return an;
}

void annotate_constant(annotator *an, node *layer, int slot, const int8_constant *constant)
{
    const void *key = &constant->content.data;
    value *v = map_get(&an->constants, key, sizeof constant->content.data);
    if (!v) {
        v = graph_constant(an->graph, constant->name, &constant->content);
        map_put(an->scratch, &an->constants, key, sizeof constant->content.data, v);
    }
    node_set_input(layer, slot, v);
    layer->input_quant[slot] = constant->quant;
}

void annotate_bias(annotator *an, node *layer, const float *numbers)
{
    const value *own = layer->inputs[LINEAR_BIAS], *y = layer->outputs[0];
    const char *name = own ? own->name : arena_printf(an->scratch, "%s_bias", layer->name);
    const tensor content = {QRT_F32, 1, {(int64_t)channels_of(y)}, (void *)numbers};
    node_set_input(layer, LINEAR_BIAS, graph_constant(an->graph, name, &content));
}

void annotate_scheme(annotator *an, const scheme *s)
{
    for (size_t i = 0; i < s->layers.count; i++) {
        const scheme_layer *layer = &s->layers.items[i];
        node *linear = an->nodes[layer->layer->node->id];
        if (layer->bias)
            annotate_bias(an, linear, layer->bias);
        node_set_attribute(an->graph, linear, ATTR_INT("transposed", layer->transposed));
        annotate_constant(an, linear, LINEAR_WEIGHT, layer->weight);
        linear->input_quant[LINEAR_X] = s->input_quant;
    }
}

value *annotate_unsmoothing(annotator *an, const node *n, const float *factors)
{
    value *y = n->outputs[0];
    const char *name = arena_printf(an->scratch, "%s/unsmooth", n->name);
    const tensor content = {QRT_F32, 1, {(int64_t)channels_of(y)}, (void *)factors};
    builder b = {.graph = an->graph, .before = n->next, .name = name};
    return BUILD(
        &b, OP_MUL, y,
        graph_constant(an->graph, arena_printf(an->scratch, "%s_factors", name), &content));
}

void annotate_embedding(annotator *an, const node *embedding, const int8_constant *const *tables)
{
    node *n = an->nodes[embedding->id];
    for (int slot = 0; slot < n->input_count; slot++) {
        if (!is_table_to_quantize(embedding, slot))
            continue;
        const int8_constant *table = tables[n->inputs[slot]->id];
        annotate_constant(an, n, slot, table);
        if (table->pre_scale)
            graph_replace(an->graph, n->outputs[0], annotate_unsmoothing(an, n, table->pre_scale));
    }
}
