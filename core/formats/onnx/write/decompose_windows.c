/* Decomposes Conv and the pools, with their epilogues and annotations, into channels-first ops.
 *
 * ONNX Runtime makes a QLinearConv only of a Conv with unshared DequantizeLinear nodes for the
 * input, the weights and an int32 bias, and a QuantizeLinear after it. It runs any other Conv in
 * float, and slowly unless the weights fold into a constant. It never folds a DequantizeLinear, so
 * such a Conv's weights are written as a Cast and a Mul. */
#include "core/formats/onnx/write/decompose.h"
#include "core/ops/math/quantize.h"
#include "core/ops/nn/window.h"
#include "core/passes/rewrite.h"

#include <math.h>

static value *channels_first(decomposer *d, value *x)
{
    if (puts_in_order(x->producer, CHANNELS_LAST))
        return x->producer->inputs[0];
    return build_in_order(builder_for(d, "channels_first"), CHANNELS_FIRST, x);
}

static value *annotated_input(decomposer *d, int slot)
{
    value *x = channels_first(d, d->node->inputs[slot]);
    if (!is_run_annotation(node_quant(d->node, slot)))
        return decompose_input(d, x, node_quant(d->node, slot));
    const node *n =
        build_node(builder_for(d, "quantize"), OP_DYNAMIC_QUANTIZE, NULL, &x, 1, NULL, 3);
    return n ? build(builder_for(d, "dequantize"), OP_DEQUANTIZE, NULL, n->outputs, 3) : x;
}

/* Adds the current node in ONNX's form. No shape rule knows that form, so shapes are set here. */
static node *add_onnx_node(decomposer *d, value *const *inputs, int input_count)
{
    const node *n = d->node;
    graph *g = d->builder.graph;
    node *made =
        graph_add_node(g, d->builder.before, n->op, n->name, inputs, input_count, n->output_count);
    for (size_t i = 0; i < n->attributes.count; i++)
        if (!is_epilogue_attribute(n->attributes.items[i].name))
            node_set_attribute(g, made, n->attributes.items[i]);
    for (int i = 0; i < n->output_count; i++) {
        const value *from = n->outputs[i];
        made->outputs[i]->type = from->type;
        made->outputs[i]->rank = from->rank;
        for (int axis = 0; axis < from->rank; axis++)
            made->outputs[i]->shape[axis] =
                from->shape[axis_before(CHANNELS_FIRST, from->rank, axis)];
    }
    return made;
}

static void replace_output(decomposer *d, int index, value *y)
{
    if (d->builder.status != QRT_OK)
        return;
    graph_replace(d->builder.graph, d->node->outputs[index],
                  build_in_order(builder_for(d, "channels_last"), CHANNELS_LAST, y));
}

/* ---- Conv ---- */

/* The bias as DequantizeLinear of int32 if that is exact; otherwise the float bias. */
static value *conv_bias(decomposer *d)
{
    const node *n = d->node;
    value *bias = n->inputs[CONV_BIAS];
    const qrt_quant *x = node_quant(n, CONV_X), *weight = node_quant(n, CONV_WEIGHT);
    if (!bias || !bias->data)
        return bias;
    graph *g = d->builder.graph;
    const int64_t count = value_fixed_count(bias);
    float *scales = ARENA_NEW(g->arena, float, count);
    int32_t *steps = ARENA_NEW(g->arena, int32_t, count);
    for (int64_t i = 0; i < count; i++) {
        const double real = element_real(bias->data, bias->type, i);
        scales[i] = x->scales[0] * quant_scale(weight, i);
        element_set_real(steps, QRT_I32, i, rint(real / scales[i]));
        if ((float)steps[i] * scales[i] != (float)real)
            return bias;
    }
    const int rank = weight->granularity == QRT_PER_CHANNEL;
    value *integers = graph_constant(g, bias->name, &(tensor){QRT_I32, 1, {count}, steps});
    value *scale = graph_constant(g, builder_for(d, "bias_scale")->name,
                                  &(tensor){QRT_F32, rank, {count}, scales});
    return BUILD_WITH(builder_for(d, "dequantize_bias"), OP_DEQUANTIZE, ATTRS(ATTR_INT("axis", 0)),
                      integers, scale);
}

static value *qdq_sums(decomposer *d, value *y)
{
    if (!node_attribute(d->node, "sum_scale", ATTRIBUTE_FLOAT))
        return y;
    graph *g = d->builder.graph;
    value *scale = graph_scalar(g, QRT_F32, node_float(d->node, "sum_scale", 1));
    /* ONNX Runtime fuses a Conv only if its input and output are of one type. */
    const qrt_quant *x = node_quant(d->node, CONV_X);
    const qrt_type type = x ? x->type : QRT_U8;
    const int64_t zero_point =
        node_int(d->node, "sum_zero_point", 0) + (type == QRT_I8 ? INT8_MIN : 0);
    value *zero = graph_scalar(g, type, (double)zero_point);
    y = BUILD(builder_for(d, "quantize_sums"), OP_QUANTIZE, y, scale, zero);
    return BUILD(builder_for(d, "dequantize_sums"), OP_DEQUANTIZE, y, scale, zero);
}

static value *activate(decomposer *d, value *y)
{
    const node *n = d->node;
    graph *g = d->builder.graph;
    const char *name = node_text(n, "activation", "none");
    if (strcmp(name, "hardswish") == 0)
        y = BUILD(builder_for(d, name), OP_HARD_SWISH, y);
    else if (strcmp(name, "leaky_relu") == 0)
        y = BUILD(builder_for(d, name), OP_PRELU, y,
                  graph_scalar(g, y->type, node_float(n, "alpha", 0)));
    else
        y = decompose_activation(d, name, y);
    const float least = node_float(n, "min", -INFINITY), greatest = node_float(n, "max", INFINITY);
    if (isinf(least) && isinf(greatest))
        return y;
    return BUILD(builder_for(d, "clip"), OP_CLIP, y, graph_scalar(g, y->type, least),
                 graph_scalar(g, y->type, greatest));
}

/* Whether `v` feeds only QuantizeLinear nodes, perhaps through ops that ONNX Runtime moves them
 * back across. If `v` is a Conv's raw output, ONNX Runtime can also fold in a pre-scale. */
static bool reaches_only_quantizers(const value *v, bool is_sums)
{
    FOR_EACH_USE (u, v) {
        const node *n = u->node;
        const qrt_quant *quant = node_quant(n, u->slot);
        const bool moves = is_layout(n) || n->op == OP_SLICE || n->op == OP_MAX_POOL;
        if (quant   ? !quant->scales || (quant->pre_scale && !is_sums)
            : moves ? !reaches_only_quantizers(n->outputs[0], false)
                    : n->op != OP_QUANTIZE)
            return false;
    }
    return v->output_count == 0;
}

/* Whether ONNX Runtime will find a QuantizeLinear after the Conv, or after its ReLU or Clip. If so,
 * it would quantize float weights again, with one scale for all the channels. */
static bool is_quantized_at_once(const node *conv)
{
    if (node_attribute(conv, "sum_scale", ATTRIBUTE_FLOAT))
        return true;
    const char *activation = node_text(conv, "activation", "none");
    const bool is_linear = strcmp(activation, "none") == 0;
    return !conv->inputs[CONV_RESIDUAL] && (is_linear || strcmp(activation, "relu") == 0) &&
           reaches_only_quantizers(conv->outputs[0],
                                   is_linear && !node_attribute(conv, "min", ATTRIBUTE_FLOAT));
}

/* dequantize_cast_weights reads this back. */
static value *foldable_weight(decomposer *d, value *stored, const qrt_quant *quant)
{
    graph *g = d->builder.graph;
    const int64_t count = quant->granularity == QRT_PER_CHANNEL ? dim_fixed(stored->shape[0]) : 1;
    tensor column = {QRT_F32, stored->rank, {count, 1, 1, 1, 1}, (void *)quant->scales};
    value *scales = graph_constant(g, builder_for(d, "weight_scale")->name, &column);
    builder *b = builder_for(d, "dequantize_weight");
    value *reals = build_cast(b, stored, QRT_F32);
    if (quant->zero_points) {
        column.data = ARENA_NEW(g->arena, float, count);
        for (int64_t i = 0; i < count; i++)
            element_set_real(column.data, QRT_F32, i, quant->zero_points[i]);
        reals = BUILD(b, OP_SUB, reals, graph_constant(g, b->name, &column));
    }
    return BUILD(b, OP_MUL, reals, scales);
}

static void decompose_conv(decomposer *d)
{
    const node *n = d->node;
    value *x = annotated_input(d, CONV_X);
    value *weight = n->inputs[CONV_WEIGHT], *bias = n->inputs[CONV_BIAS];
    const qrt_quant *quant = node_quant(n, CONV_WEIGHT);
    if (node_quant(n, CONV_X) && node_quant(n, CONV_X)->scales && is_quantized_at_once(n)) {
        weight = decompose_weight(d, weight, quant, false);
        bias = conv_bias(d);
    } else if (quant) {
        weight = foldable_weight(d, weight, quant);
    }
    value *y = qdq_sums(d, add_onnx_node(d, VALUES(x, weight, bias))->outputs[0]);
    if (n->inputs[CONV_RESIDUAL]) {
        value *residual = annotated_input(d, CONV_RESIDUAL);
        y = BUILD(builder_for(d, "add_residual"), OP_ADD, y, residual);
    }
    replace_output(d, 0, activate(d, y));
}

/* ---- Pools ---- */

static void decompose_pool(decomposer *d)
{
    const node *n = d->node;
    value *x = annotated_input(d, 0);
    node *made = add_onnx_node(d, VALUES(x));
    if (!node_attribute(n, "kernel_shape", ATTRIBUTE_INTS)) {
        const char *name = n->op == OP_MAX_POOL ? "GlobalMaxPool" : "GlobalAveragePool";
        node_set_attribute(d->builder.graph, made, ATTR_TEXT(WRITTEN_AS, name));
    }
    if (n->op == OP_AVERAGE_POOL && d->opset < OPSET_DILATED_AVERAGES)
        remove_attribute(made, "dilations");
    for (int i = 0; i < n->output_count; i++)
        replace_output(d, i, made->outputs[i]);
}

/* ---- GridSample and RoiAlign ---- */

static bool samples_pixels(const node *n)
{
    return n->op == OP_GRID_SAMPLE || n->op == OP_ROI_ALIGN;
}

static void decompose_sampling(decomposer *d)
{
    const node *n = d->node;
    node *made = add_onnx_node(d, n->inputs, n->input_count);
    d->builder.before = made;
    node_set_input(made, 0, channels_first(d, n->inputs[0]));
    d->builder.before = made->next;
    const char *mode = node_text(n, "mode", "linear");
    if (n->op == OP_GRID_SAMPLE && d->opset < OPSET_GRIDS && strcmp(mode, "nearest") != 0) {
        mode = strcmp(mode, "linear") == 0 ? "bilinear" : "bicubic";
        node_set_attribute(d->builder.graph, made, ATTR_TEXT("mode", mode));
    }
    replace_output(d, 0, made->outputs[0]);
}

qrt_status decompose_windows(graph *g, int opset, qrt_error *error)
{
    bool any = has_windows(g);
    FOR_EACH_NODE (n, g)
        any = any || samples_pixels(n);
    if (!any)
        return QRT_OK;
    const uint32_t first_made = g->node_ids;
    decomposer d = {.builder = {.graph = g, .error = error}, .opset = opset};
    FOR_EACH_NODE (n, g) {
        d.node = d.builder.before = n;
        if (n->op == OP_CONV)
            decompose_conv(&d);
        else if (op_has_window(n->op))
            decompose_pool(&d);
        else if (samples_pixels(n))
            decompose_sampling(&d);
        TRY(d.builder.status);
    }
    graph_sweep(g);
    return sink_transposes(g, CHANNELS_LAST, first_made, error);
}
