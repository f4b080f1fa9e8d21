/* ONNX Runtime's quantize_dynamic writes a Conv as DynamicQuantizeLinear, ConvInteger, a Cast and a
 * Mul by the product of the two scales. ConvInteger is read as a Conv of operands that are
 * dequantized with a scale of 1, cast to int32. Giving the operands their true scales instead
 * leaves a Conv that fusion can annotate. */
#include "core/ops/nn/window.h"
#include "core/passes/qdq/pairs.h"
#include "core/passes/rewrite.h"

/* The Conv whose sums are cast to int32 and back to give `v`, or NULL. */
static const node *conv_before_casts(const value *v)
{
    const node *to_float = v->type == QRT_F32 ? sole_producer(v, OP_CAST) : NULL;
    const value *sums = to_float ? to_float->inputs[0] : NULL;
    const node *to_integer = sums && sums->type == QRT_I32 ? sole_producer(sums, OP_CAST) : NULL;
    const node *conv = to_integer ? conv_before(to_integer->inputs[0], 1, CONV_QUANTIZED) : NULL;
    return conv && !conv->inputs[CONV_BIAS] ? conv : NULL;
}

/* The DequantizeLinear that gives `v`, if it only subtracts a zero point; or NULL. */
static const node *centring_of(const value *v)
{
    const node *n = producer_of(v, OP_DEQUANTIZE);
    return n && is_number(n->inputs[QUANTIZE_SCALE], 1) ? n : NULL;
}

static value *with_scale(builder *b, const node *centring, value *scale)
{
    return BUILD(b, OP_DEQUANTIZE, centring->inputs[QUANTIZE_X], scale,
                 node_input(centring, QUANTIZE_ZERO_POINT));
}

bool scale_conv_integer(builder *b, node *n, int slot)
{
    const node *conv = conv_before_casts(n->inputs[slot]);
    const node *scales = producer_of(n->inputs[!slot], OP_MUL);
    if (!conv || !scales || !same_shape(n->outputs[0], conv->outputs[0]))
        return false;
    const value *image = conv->inputs[CONV_X];
    const bool transposed = puts_in_order(image->producer, CHANNELS_LAST);
    const node *x = centring_of(transposed ? image->producer->inputs[0] : image);
    const node *weight = centring_of(conv->inputs[CONV_WEIGHT]);
    if (!x || !weight)
        return false;
    const bool swapped = !is_run_scale_of(scales->inputs[0], x->inputs[QUANTIZE_X]);
    double weight_scale = 0;
    if (!is_run_scale_of(scales->inputs[swapped], x->inputs[QUANTIZE_X]) ||
        !is_scalar(scales->inputs[!swapped], &weight_scale))
        return false;
    b->name = conv->name;
    value *inputs[CONV_INPUTS] = {with_scale(b, x, scales->inputs[swapped])};
    if (transposed)
        inputs[CONV_X] = build_in_order(b, CHANNELS_LAST, inputs[CONV_X]);
    inputs[CONV_WEIGHT] = with_scale(b, weight, graph_scalar(b->graph, QRT_F32, weight_scale));
    const node *scaled = build_like(b, conv, inputs);
    return scaled && replace_value(b, n->outputs[0], scaled->outputs[0]);
}
