#include "quant/annotate.h"

annotator annotator_create(arena *scratch, graph *g)
{
    annotator an = {scratch, g, .nodes = ARENA_NEW(scratch, node *, g->node_ids)};
    FOR_EACH_NODE (n, g)
        an.nodes[n->id] = n;
    return an;
}

static void set_int8_input(annotator *an, node *layer, int slot, const int8_constant *constant)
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

static void set_bias(annotator *an, node *linear, const float *numbers)
{
    const value *own = linear->inputs[LINEAR_BIAS];
    const char *name = own ? own->name : arena_printf(an->scratch, "%s_bias", linear->name);
    const tensor content = {QRT_F32, 1, {(int64_t)linear_width(linear)}, (void *)numbers};
    node_set_input(linear, LINEAR_BIAS, graph_constant(an->graph, name, &content));
}

void annotate_scheme(annotator *an, const scheme *s)
{
    for (size_t i = 0; i < s->layers.count; i++) {
        const scheme_layer *layer = &s->layers.items[i];
        node *linear = an->nodes[layer->layer->node->id];
        if (layer->bias)
            set_bias(an, linear, layer->bias);
        node_set_attribute(an->graph, linear, ATTR_INT("transposed", layer->transposed));
        set_int8_input(an, linear, LINEAR_WEIGHT, layer->weight);
        linear->input_quant[LINEAR_X] = s->input_quant;
    }
}

void annotate_embedding(annotator *an, const node *embedding, const int8_constant *const *tables)
{
    node *n = an->nodes[embedding->id];
    for (int slot = 0; slot < n->input_count; slot++)
        if (is_float_table(n, slot))
            set_int8_input(an, n, slot, tables[n->inputs[slot]->id]);
}
