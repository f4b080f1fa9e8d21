/* Normalises the QDQ pairs that other tools put between convolutions. */
#include "core/passes/qdq/pairs.h"
#include "core/passes/rewrite.h"

#include <math.h>

enum { MOST_NODES_SEARCHED = 256 };

bool picks_elements(const node *n)
{
    if (n->op == OP_RESIZE)
        return strcmp(node_text(n, "mode", "nearest"), "nearest") == 0 &&
               strcmp(node_text(n, "coordinate_transformation_mode", ""), "tf_crop_and_resize") !=
                   0;
    return n->op == OP_CONCAT || n->op == OP_SPLIT || n->op == OP_SLICE ||
           (n->op == OP_MAX_POOL && n->output_count == 1);
}

static int picked_inputs(const node *n)
{
    return n->op == OP_CONCAT ? n->input_count : 1;
}

typedef struct mapping_search {
    const node *dequantize; /* of the first QDQ pair found */
    byte_mapping mapping;
    int visited;
} mapping_search;

static bool has_same_mapping(mapping_search *s, const value *v)
{
    byte_mapping own;
    if (qdq_source(v, &own)) {
        if (!s->dequantize)
            *s = (mapping_search){v->producer, own, s->visited};
        return own.scale == s->mapping.scale && own.zero_point == s->mapping.zero_point;
    }
    const node *n = v->producer;
    const qrt_quant *quant = n && n->op == OP_MAX_POOL ? node_quant(n, 0) : NULL;
    if (quant)
        return s->dequantize && quant->scales[0] == s->mapping.scale &&
               quant_zero_point(quant, 0) - (quant->type == QRT_I8 ? INT8_MIN : 0) ==
                   s->mapping.zero_point;
    if (!n || !(picks_elements(n) || is_layout(n)) || ++s->visited > MOST_NODES_SEARCHED)
        return false;
    for (int i = 0; i < picked_inputs(n); i++)
        if (!has_same_mapping(s, n->inputs[i]))
            return false;
    return true;
}

static bool feeds_convolution(const node *n)
{
    for (int i = 0; i < n->output_count; i++)
        FOR_EACH_USE (u, n->outputs[i])
            if (u->node->op == OP_CONV && u->slot == CONV_X)
                return true;
    return false;
}

bool repeat_qdq(builder *b, node *n)
{
    mapping_search s = {0};
    if (!feeds_convolution(n) || !has_same_mapping(&s, n->outputs[0]) || !s.dequantize)
        return false;
    arena *a = b->graph->arena;
    value **inputs = arena_copy(a, n->inputs, (size_t)n->input_count * sizeof *inputs);
    /* A MaxPool keeps the pair before it, to read INT8. Other ops need only the pair after them. */
    for (int i = 0; n->op != OP_MAX_POOL && i < picked_inputs(n); i++)
        inputs[i] = qdq_source(inputs[i], NULL) ? qdq_source(inputs[i], NULL) : inputs[i];
    const node *quantize = s.dequantize->inputs[QUANTIZE_X]->producer;
    const node *copy = build_like(b, n, inputs);
    value **results = ARENA_NEW(a, value *, n->output_count);
    for (int i = 0; copy && i < n->output_count; i++)
        results[i] = rebuilt_on(b, s.dequantize, rebuilt_on(b, quantize, copy->outputs[i]));
    for (int i = 0; copy && i < n->output_count; i++)
        replace_value(b, n->outputs[i], results[i]);
    return copy;
}

/* ---- Pairs that change nothing ---- */

/* The input of the QDQ pair that ends at `n`, if it has been through such a pair already. */
static value *already_rounded(const node *n)
{
    mapping_search s = {.dequantize = n};
    value *x = n->op == OP_DEQUANTIZE ? qdq_source(n->outputs[0], &s.mapping) : NULL;
    return x && has_same_mapping(&s, x) ? x : NULL;
}

bool drop_repeated_qdq(builder *b, node *n)
{
    value *x = already_rounded(n);
    return x && replace_value(b, n->outputs[0], x);
}

/* Before fusion, a pair that a layer may take as its annotation must stay. */
bool drop_qdq_between_layouts(builder *b, node *n)
{
    const value *x = already_rounded(n);
    if (!x || !is_layout(x->producer))
        return false;
    FOR_EACH_USE (u, n->outputs[0])
        if (!is_layout(u->node) || puts_in_order(u->node, CHANNELS_LAST))
            return false;
    return drop_repeated_qdq(b, n);
}

/* ---- A scale for each channel ---- */

static bool same_constants(const value *a, const value *b)
{
    if (!a || !b)
        return a == b;
    const tensor layout = value_layout(a);
    return a->data && b->data && a->type == b->type && same_shape(a, b) &&
           memcmp(constant_elements(a), constant_elements(b), tensor_bytes(&layout)) == 0;
}

static bool is_weight(const value *v)
{
    while (producer_of(past_views(v), OP_TRANSPOSE) || producer_of(past_views(v), OP_CAST))
        v = past_views(v)->producer->inputs[0];
    return past_views(v)->data;
}

static bool is_per_channel_qdq(const node *quantize, const node *dequantize)
{
    const value *x = quantize->inputs[QUANTIZE_X], *scales = quantize->inputs[QUANTIZE_SCALE];
    const qrt_type quantized_type = quantize->outputs[0]->type;
    if (is_weight(x) || x->type != QRT_F32 ||
        (quantized_type != QRT_U8 && quantized_type != QRT_I8) || scales->rank != 1 ||
        value_fixed_count(scales) < 2 || scales->type != QRT_F32 ||
        node_axis(quantize, 1) != node_axis(dequantize, 1) ||
        !same_constants(scales, dequantize->inputs[QUANTIZE_SCALE]) ||
        !same_constants(node_input(quantize, QUANTIZE_ZERO_POINT),
                        node_input(dequantize, QUANTIZE_ZERO_POINT)))
        return false;
    for (int64_t i = 0; i < value_fixed_count(scales); i++)
        if (!isnormal(1 / (float)element_real(scales->data, QRT_F32, i)))
            return false;
    return true;
}

/* The vector's elements or their reciprocals, shaped to broadcast along the axis of `n`. */
static value *along_channels(graph *g, const node *n, const value *vector, bool inverts)
{
    const int64_t count = value_fixed_count(vector);
    float *numbers = ARENA_NEW(g->arena, float, count);
    for (int64_t i = 0; i < count; i++) {
        const float number = (float)element_real(vector->data, vector->type, i);
        numbers[i] = inverts ? 1 / number : number;
    }
    tensor t = {QRT_F32, n->inputs[QUANTIZE_X]->rank - node_axis(n, 1), {count}, numbers};
    for (int axis = 1; axis < t.rank; axis++)
        t.shape[axis] = 1;
    return graph_constant(g, vector->name, &t);
}

bool unify_channel_scales(builder *b, node *n)
{
    const node *quantize = producer_of(n->inputs[QUANTIZE_X], OP_QUANTIZE);
    if (!quantize || !is_per_channel_qdq(quantize, n))
        return false;
    graph *g = b->graph;
    const value *scales = n->inputs[QUANTIZE_SCALE], *zeros = node_input(n, QUANTIZE_ZERO_POINT);
    bool alike = true;
    for (int64_t i = 1; zeros && i < value_fixed_count(zeros); i++)
        alike &= ((const uint8_t *)zeros->data)[i] == *(const uint8_t *)zeros->data;
    value *one = graph_scalar(g, QRT_F32, 1);
    value *zero = graph_scalar(g, n->inputs[QUANTIZE_X]->type,
                               zeros && alike ? element_real(zeros->data, zeros->type, 0) : 0);
    value *shifts = alike ? NULL : along_channels(g, n, zeros, false);
    value *v = BUILD(b, OP_MUL, quantize->inputs[QUANTIZE_X], along_channels(g, n, scales, true));
    v = shifts ? BUILD(b, OP_ADD, BUILD(b, OP_ROUND, v), shifts) : v;
    v = BUILD(b, OP_DEQUANTIZE, BUILD(b, OP_QUANTIZE, v, one, zero), one, zero);
    v = shifts ? BUILD(b, OP_SUB, v, shifts) : v;
    return replace_value(b, n->outputs[0],
                         BUILD(b, OP_MUL, v, along_channels(g, n, scales, false)));
}
