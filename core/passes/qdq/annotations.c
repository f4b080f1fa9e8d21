#include "core/passes/qdq/annotations.h"

#include "core/ops/math/quantize.h"
#include "core/ops/nn/channels.h"
#include "core/passes/rewrite.h"

#include <math.h>

/* False unless the scales and zero points are constants. */
static bool read_constants(graph *g, const value *scales, const value *zeros, qrt_type type,
                           int axis, qrt_quant *quant)
{
    int64_t count = value_fixed_count(scales);
    if ((type != QRT_I8 && type != QRT_U8) || scales->type != QRT_F32 || !scales->data ||
        scales->rank > 1 || (zeros && (!zeros->data || value_fixed_count(zeros) != count)))
        return false;
    *quant = (qrt_quant){.size = sizeof *quant,
                         .type = type,
                         .granularity = count == 1 ? QRT_PER_TENSOR : QRT_PER_CHANNEL,
                         .axis = count == 1 ? 0 : axis,
                         .scales = constant_tensor(g->arena, scales).data};
    int32_t *points = NULL;
    for (int64_t i = 0; zeros && i < count; i++) {
        int32_t point = (int32_t)element_integer(zeros->data, zeros->type, i);
        if (point && !points)
            quant->zero_points = points = ARENA_NEW(g->arena, int32_t, (size_t)count);
        if (point)
            points[i] = point;
    }
    return true;
}

/* Reads the parameters of a QuantizeLinear or DequantizeLinear node. */
static bool read_parameters(graph *g, const node *n, qrt_type type, qrt_quant *quant)
{
    return read_constants(g, n->inputs[1], node_input(n, 2), type, node_axis(n, 1), quant);
}

const qrt_quant *weight_annotation(graph *g, const value *integers, const value *scales,
                                   const value *zeros, int output_axis)
{
    const int64_t count = value_fixed_count(scales);
    qrt_quant quant;
    if ((count != 1 && !dim_is(integers->shape[output_axis], count)) ||
        !read_constants(g, scales, zeros, integers->type, output_axis, &quant))
        return NULL;
    return arena_copy(g->arena, &quant, sizeof quant);
}

const qrt_quant *take_weight_annotation(graph *g, value **weight, bool *transposed)
{
    const node *dequantize = producer_of(*weight, OP_DEQUANTIZE);
    value *integers = dequantize ? dequantize->inputs[0] : NULL;
    const bool swapped = integers && past_transpose(&integers);
    qrt_quant quant;
    if (!integers || !integers->data || !read_parameters(g, dequantize, integers->type, &quant) ||
        (quant.granularity == QRT_PER_CHANNEL && quant.axis != !*transposed))
        return NULL;
    *transposed = *transposed != swapped;
    quant.axis = quant.granularity == QRT_PER_CHANNEL ? !*transposed : 0;
    *weight = integers;
    return arena_copy(g->arena, &quant, sizeof quant);
}

bool same_mapping(const qrt_quant *a, const qrt_quant *b)
{
    return a->type == b->type && a->granularity == b->granularity &&
           a->granularity != QRT_PER_CHANNEL && quant_zero_point(a, 0) == quant_zero_point(b, 0) &&
           (!a->scales || a->scales[0] == b->scales[0]);
}

/* Linears that quantize one tensor identically must share one annotation. */
static const qrt_quant *shared_annotation(graph *g, const value *x, const qrt_quant *quant)
{
    enum { READERS_COMPARED = 64 };
    int compared = 0;
    for (const use *u = x->uses; u && compared < READERS_COMPARED; u = u->next, compared++) {
        const qrt_quant *known = u->node->input_quant[u->slot];
        if (!known || !same_mapping(known, quant) || !known->pre_scale != !quant->pre_scale)
            continue;
        size_t width = (size_t)dim_fixed(x->shape[x->rank - 1]);
        if (!quant->pre_scale ||
            memcmp((const char *)known->pre_scale, quant->pre_scale, width * sizeof(float)) == 0)
            return known;
    }
    return arena_copy(g->arena, quant, sizeof *quant);
}

/* Whether a DequantizeLinear undoes a DynamicQuantizeLinear. */
static bool undoes_run_scale(const node *dequantize)
{
    const node *quantize = producer_of(dequantize->inputs[0], OP_DYNAMIC_QUANTIZE);
    return quantize && quantize->output_count == 3 &&
           dequantize->inputs[1] == quantize->outputs[1] &&
           node_input(dequantize, 2) == quantize->outputs[2];
}

/* If `*x` is the output of a QDQ pair, sets it to the pair's input and reads the parameters. */
static bool take_qdq_pair(graph *g, value **x, qrt_quant *quant)
{
    const node *dequantize = producer_of(*x, OP_DEQUANTIZE);
    const node *quantize = dequantize ? producer_of(dequantize->inputs[0], OP_QUANTIZE) : NULL;
    qrt_quant undone;
    if (!quantize || quantize->inputs[0]->type != QRT_F32 ||
        !read_parameters(g, quantize, quantize->outputs[0]->type, quant) ||
        !read_parameters(g, dequantize, quant->type, &undone) || !same_mapping(quant, &undone) ||
        !isnormal(quant->scales[0]))
        return false;
    *x = quantize->inputs[0];
    return true;
}

const qrt_quant *take_plain_annotation(graph *g, value **x)
{
    qrt_quant quant;
    value *source = *x;
    if (!take_qdq_pair(g, &source, &quant) || quant.scales[0] < 0)
        return NULL;
    *x = source;
    return shared_annotation(g, source, &quant);
}

const qrt_quant *take_filter_annotation(graph *g, value **weight)
{
    const node *dequantize = producer_of(past_views(*weight), OP_DEQUANTIZE);
    value *integers = dequantize ? dequantize->inputs[0] : NULL;
    qrt_quant quant;
    if (!integers || !integers->data || !read_parameters(g, dequantize, integers->type, &quant) ||
        quant.axis != 0 || value_fixed_count(*weight) < 0 ||
        (quant.granularity == QRT_PER_CHANNEL && integers->shape[0] != (*weight)->shape[0]))
        return NULL;
    /* OpenVINO gives the groups an axis of their own. */
    tensor reshaped = value_layout(*weight);
    reshaped.type = integers->type;
    reshaped.data = (void *)integers->data;
    *weight =
        same_shape(integers, *weight) ? integers : graph_constant(g, integers->name, &reshaped);
    return arena_copy(g->arena, &quant, sizeof quant);
}

const qrt_quant *take_run_annotation(value **x)
{
    static const qrt_quant per_run = {sizeof per_run, QRT_U8, .granularity = QRT_PER_RUN};
    const node *dequantize = producer_of(*x, OP_DEQUANTIZE);
    if (!dequantize || !undoes_run_scale(dequantize))
        return NULL;
    *x = dequantize->inputs[0]->producer->inputs[0];
    return &per_run;
}

const qrt_quant *take_activation_annotation(graph *g, value **x)
{
    const qrt_quant *per_run = take_run_annotation(x);
    if (per_run)
        return per_run;
    qrt_quant quant;
    if (!take_qdq_pair(g, x, &quant))
        return NULL;
    return take_pre_scale(g, x, quant);
}

const qrt_quant *take_pre_scale(graph *g, value **x, qrt_quant quant)
{
    const node *scaling = producer_of(*x, OP_MUL);
    for (int i = 0; scaling && i < 2 && !quant.pre_scale; i++) {
        if (!scaling->inputs[!i]->rank ||
            !is_channel_vector(scaling->inputs[i], scaling->inputs[!i]))
            continue;
        quant.pre_scale = constant_tensor(g->arena, scaling->inputs[i]).data;
        *x = scaling->inputs[!i];
    }
    return shared_annotation(g, *x, &quant);
}

const node *channel_scaling_of(const value *v)
{
    const bool transposed = puts_in_order(v->producer, CHANNELS_LAST);
    const value *scaled = transposed ? v->producer->inputs[0] : v;
    const node *scaling = producer_of(scaled, OP_MUL);
    if (!scaling || !same_shape(scaling->inputs[0], scaled))
        return NULL;
    const value *factors = scaling->inputs[1];
    const int axis = factors->rank - (transposed ? v->rank - 1 : 1);
    const bool by_channel = factors->data && factors->type == QRT_F32 && axis >= 0 &&
                            dim_is(v->shape[v->rank - 1], value_fixed_count(factors)) &&
                            dim_is(factors->shape[axis], value_fixed_count(factors));
    return by_channel ? scaling : NULL;
}
