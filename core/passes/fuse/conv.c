/* Fuses into a Conv the Pad and QDQ pair before it, and the QDQ pair and residual Add after it. */
#include "core/ops/math/quantize.h"
#include "core/ops/nn/channels.h"
#include "core/ops/nn/window.h"
#include "core/passes/qdq/annotations.h"
#include "core/passes/qdq/pairs.h"
#include "core/passes/rewrite.h"

#include <math.h>

static conv_stage conv_stage_of(const node *conv)
{
    if (node_attribute(conv, "min", ATTRIBUTE_FLOAT))
        return CONV_CLIPPED;
    if (node_attribute(conv, "activation", ATTRIBUTE_TEXT))
        return CONV_ACTIVATED;
    if (conv->inputs[CONV_RESIDUAL])
        return CONV_ADDED;
    return node_attribute(conv, "sum_scale", ATTRIBUTE_FLOAT) ? CONV_QUANTIZED : CONV_SUMMED;
}

node *conv_before(const value *v, int readers, conv_stage stage)
{
    node *conv = producer_of(v, OP_CONV);
    const bool unshared = conv && v->use_count == readers && !v->output_count;
    return unshared && v->type == QRT_F32 && conv_stage_of(conv) < stage ? conv : NULL;
}

/* ---- Inputs ---- */

/* Adds a Pad's amounts to `pads`. False unless it adds zeros to the spatial axes alone. */
static bool add_padding(const node *pad, channel_order order, int64_t *pads)
{
    const value *amounts = pad->inputs[PAD_AMOUNTS], *filler = node_input(pad, PAD_FILLING);
    const int rank = pad->inputs[PAD_X]->rank, first_spatial = order == CHANNELS_FIRST ? 2 : 1;
    if (strcmp(node_text(pad, "mode", "constant"), "constant") != 0 || !amounts->data ||
        (filler && !is_number(filler, 0)))
        return false;
    for (int i = 0; i < 2 * rank; i++) {
        const int64_t amount = element_integer(amounts->data, amounts->type, i);
        const int axis = i % rank - first_spatial;
        if (amount == 0)
            continue;
        if (amount < 0 || amount > MAX_WINDOW_EXTENT || axis < 0 || axis >= rank - 2)
            return false;
        pads[i / rank * (rank - 2) + axis] += amount;
        if (pads[i / rank * (rank - 2) + axis] > MAX_WINDOW_EXTENT)
            return false;
    }
    return true;
}

static bool absorb_padding(builder *b, node *conv)
{
    const value *x = conv->inputs[CONV_X];
    const bool transposed = puts_in_order(x->producer, CHANNELS_LAST);
    const node *pad = producer_of(transposed ? x->producer->inputs[0] : x, OP_PAD);
    const attribute *own = node_attribute(conv, "pads", ATTRIBUTE_INTS);
    int64_t pads[2 * MAX_SPATIAL_AXES] = {0};
    if (own)
        memcpy(pads, own->data, attribute_bytes(own));
    if (!pad || pads_automatically(conv) ||
        !add_padding(pad, transposed ? CHANNELS_FIRST : CHANNELS_LAST, pads))
        return false;
    value *bare = pad->inputs[PAD_X];
    node_set_input(conv, CONV_X, transposed ? build_in_order(b, CHANNELS_LAST, bare) : bare);
    node_set_attribute(b->graph, conv, ATTR_TEXT("auto_pad", "NOTSET"));
    node_set_attribute(b->graph, conv, ATTR_INTS("pads", pads, 2 * (size_t)(x->rank - 2)));
    return true;
}

/* Two identical QDQ pairs, as on both sides of a Pad, become one annotation. */
static bool annotate_input(graph *g, node *n, int slot)
{
    value *x = n->inputs[slot];
    const qrt_quant *known = node_quant(n, slot), *quant = x ? take_plain_annotation(g, &x) : NULL;
    if (!quant || (known && (known->pre_scale || !same_mapping(known, quant))))
        return false;
    node_set_input(n, slot, x);
    n->input_quant[slot] = quant;
    return true;
}

/* A per-run scale does not depend on the order of the elements, so a Transpose may come between. */
static bool annotate_per_run(builder *b, node *conv)
{
    value *x = conv->inputs[CONV_X];
    const bool transposed = puts_in_order(x->producer, CHANNELS_LAST);
    x = transposed ? x->producer->inputs[0] : x;
    const qrt_quant *quant = node_quant(conv, CONV_X) ? NULL : take_run_annotation(&x);
    if (!quant)
        return false;
    node_set_input(conv, CONV_X, transposed ? build_in_order(b, CHANNELS_LAST, x) : x);
    conv->input_quant[CONV_X] = quant;
    return true;
}

/* In a depthwise Conv, a per-channel Mul of the input can move into the weights' scales. That
 * leaves the QDQ pair before the Mul next to the Conv. */
static void absorb_channel_factors(graph *g, node *conv)
{
    const node *product = producer_of(conv->inputs[CONV_X], OP_MUL);
    const value *weight = conv->inputs[CONV_WEIGHT];
    if (!product || node_quant(conv, CONV_X) || !dim_is(weight->shape[1], 1) ||
        !qdq_source(product->inputs[0], NULL) ||
        !is_channel_vector(product->inputs[1], product->inputs[0]))
        return;
    const qrt_quant *own = node_quant(conv, CONV_WEIGHT);
    const int64_t outputs = dim_fixed(weight->shape[0]),
                  each = outputs / node_int(conv, "group", 1);
    float *scales = ARENA_NEW(g->arena, float, outputs);
    int32_t *zero_points = own->zero_points ? ARENA_NEW(g->arena, int32_t, outputs) : NULL;
    for (int64_t m = 0; m < outputs; m++) {
        scales[m] =
            quant_scale(own, m) * (float)element_real(product->inputs[1]->data, QRT_F32, m / each);
        if (!isnormal(scales[m]))
            return;
        if (zero_points)
            zero_points[m] = quant_zero_point(own, m);
    }
    const qrt_quant joined = {sizeof joined, own->type, QRT_PER_CHANNEL, .scales = scales,
                              .zero_points = zero_points};
    conv->input_quant[CONV_WEIGHT] = arena_copy(g->arena, &joined, sizeof joined);
    node_set_input(conv, CONV_X, product->inputs[0]);
}

static bool annotate_convolution(graph *g, node *conv)
{
    value *weight = conv->inputs[CONV_WEIGHT];
    const qrt_quant *quant = take_filter_annotation(g, &weight);
    if (quant) {
        node_set_input(conv, CONV_WEIGHT, weight);
        conv->input_quant[CONV_WEIGHT] = quant;
        absorb_channel_factors(g, conv);
    }
    const bool input = node_quant(conv, CONV_WEIGHT) && annotate_input(g, conv, CONV_X);
    return annotate_input(g, conv, CONV_RESIDUAL) || input || quant;
}

/* ---- The epilogue ---- */

static int readers_that_round(const value *v, const qrt_quant *quant)
{
    int count = 0;
    FOR_EACH_USE (u, v) {
        const qrt_quant *own = node_quant(u->node, u->slot);
        count += own && !own->pre_scale && same_mapping(own, quant);
    }
    return count;
}

/* The Conv whose output goes only into the QDQ pair that produces `v`, or NULL. With `or_alike`,
 * it may also go to layers that round it in the same way. */
static node *conv_before_qdq(graph *g, value *v, bool or_alike, const qrt_quant **quant)
{
    const node *dequantize = producer_of(v, OP_DEQUANTIZE);
    if (!dequantize || !sole_producer(dequantize->inputs[0], OP_QUANTIZE))
        return NULL;
    *quant = take_plain_annotation(g, &v);
    if (!*quant)
        return NULL;
    return conv_before(v, 1 + (or_alike ? readers_that_round(v, *quant) : 0), CONV_QUANTIZED);
}

void quantize_conv_sums(graph *g, node *conv, const qrt_quant *quant)
{
    const int32_t zero_point = quant_zero_point(quant, 0) - (quant->type == QRT_I8 ? INT8_MIN : 0);
    node_set_attribute(g, conv, ATTR_FLOAT("sum_scale", quant->scales[0]));
    node_set_attribute(g, conv, ATTR_INT("sum_zero_point", zero_point));
}

static bool absorb_residual(builder *b, node *add, int slot)
{
    value *sum = add->inputs[slot], *residual = add->inputs[!slot];
    const qrt_quant *quant = NULL;
    const node *conv = sole_producer(sum, OP_DEQUANTIZE)
                           ? conv_before_qdq(b->graph, sum, false, &quant)
                           : conv_before(sum, 1, CONV_ADDED);
    if (!conv || residual->data || !same_shape(sum, residual))
        return false;
    node *fused = build_with_input(b, conv, CONV_RESIDUAL, residual);
    if (!fused)
        return false;
    if (quant)
        quantize_conv_sums(b->graph, fused, quant);
    annotate_input(b->graph, fused, CONV_RESIDUAL);
    return replace_value(b, add->outputs[0], fused->outputs[0]);
}

bool fuse_convolution(builder *b, node *n)
{
    if (n->outputs[0]->type != QRT_F32 || n->input_count == 0)
        return false;
    switch (n->op) {
    case OP_CONV: {
        const bool padded = absorb_padding(b, n);
        const bool annotated = annotate_convolution(b->graph, n);
        return (node_quant(n, CONV_WEIGHT) && annotate_per_run(b, n)) || annotated || padded;
    }
    case OP_MAX_POOL:
    case OP_AVERAGE_POOL:
        return annotate_input(b->graph, n, 0);
    case OP_ADD:
        return absorb_residual(b, n, 0) || absorb_residual(b, n, 1);
    default:
        return false;
    }
}

/* Turns a per-channel Mul into a pre-scale, if only Convs read it and they share one annotation. */
bool fuse_conv_pre_scale(builder *b, node *n)
{
    value *scaled = n->outputs[0];
    const node *scaling = scaled->uses && !scaled->output_count ? channel_scaling_of(scaled) : NULL;
    if (!scaling)
        return false;
    const qrt_quant *plain = node_quant(scaled->uses->node, scaled->uses->slot);
    FOR_EACH_USE (u, scaled)
        if (u->node->op != OP_CONV || u->slot != CONV_X || node_quant(u->node, CONV_X) != plain)
            return false;
    if (!plain || !plain->scales || plain->pre_scale)
        return false;
    value *x = scaling->inputs[0];
    if (scaling != n)
        x = build_in_order(b, CHANNELS_LAST, x);
    qrt_quant *quant = arena_copy(b->graph->arena, plain, sizeof *plain);
    quant->pre_scale = constant_tensor(b->graph->arena, scaling->inputs[1]).data;
    while (scaled->uses) {
        node *conv = scaled->uses->node;
        conv->input_quant[CONV_X] = quant;
        node_set_input(conv, CONV_X, x);
    }
    return true;
}

bool fuse_conv_sum_qdq(builder *b, node *n)
{
    const qrt_quant *quant = NULL;
    node *conv = conv_before_qdq(b->graph, n->outputs[0], true, &quant);
    if (!conv)
        return false;
    quantize_conv_sums(b->graph, conv, quant);
    return replace_value(b, n->outputs[0], conv->outputs[0]);
}
