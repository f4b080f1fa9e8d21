/* Fuses into a Conv the activation and the clip that follow it, in any of their exported forms. */
#include "core/ops/math/quantize.h"
#include "core/passes/fuse/interleaved.h"

#include <math.h>

/* `n` ends the activation `name` of `y`, and the activation's nodes read `y` `readers` times. */
static bool absorb_activation(builder *b, node *n, value *y, int readers, const char *name)
{
    node *conv = name ? conv_behind(b->graph, y, readers, CONV_ACTIVATED) : NULL;
    if (!conv || !same_shape(n->outputs[0], y))
        return false;
    node_set_attribute(b->graph, conv, ATTR_TEXT("activation", name));
    return replace_value(b, n->outputs[0], y);
}

/* The name of the activation x * gate(x), or NULL. */
static const char *gated_activation(const node *gate)
{
    if (gate->op == OP_SIGMOID)
        return "silu";
    const bool sixth = fabsf(node_float(gate, "alpha", 0) * 6 - 1) < 1e-6F;
    const bool hard =
        gate->op == OP_HARD_SIGMOID && sixth && node_float(gate, "beta", 0.5F) == 0.5F;
    return hard ? "hardswish" : NULL;
}

static bool absorb_gate(builder *b, node *product, int slot)
{
    value *y = product->inputs[slot], *gated = product->inputs[!slot];
    const node *gate = gated->producer;
    return gate && sole_producer(gated, gate->op) && node_input(gate, 0) == y &&
           absorb_activation(b, product, y, 2, gated_activation(gate));
}

static const value *before_sixth(const value *v)
{
    const value *divided = operand_with(v, OP_DIV, 6);
    return divided ? divided : operand_with(v, OP_MUL, 1.0F / 6);
}

/* Whether `v` is Clip(y + 3, 0, 6), and has one use. */
static bool is_ramp_of(const value *v, const value *y)
{
    const node *clip = sole_producer(v, OP_CLIP);
    return clip && is_number(node_input(clip, 1), 0) && is_number(node_input(clip, 2), 6) &&
           sole_producer(clip->inputs[0], OP_ADD) && operand_with(clip->inputs[0], OP_ADD, 3) == y;
}

/* Exporters without HardSwish write y * Clip(y + 3, 0, 6) / 6, dividing first or last. */
static bool absorb_spelled_hard_swish(builder *b, node *n)
{
    const value *undivided = before_sixth(n->outputs[0]);
    const node *product = undivided ? sole_producer(undivided, OP_MUL) : n;
    for (int slot = 0; product && product->op == OP_MUL && slot < 2; slot++) {
        value *y = product->inputs[slot], *gate = product->inputs[!slot];
        if (gate->use_count == 1 && !gate->output_count &&
            is_ramp_of(undivided ? gate : before_sixth(gate), y))
            return absorb_activation(b, n, y, 2, "hardswish");
    }
    return false;
}

/* Relu commutes with MaxPool, so it can be fused into the Conv before the pool. */
static bool absorb_pooled_relu(builder *b, node *relu)
{
    const node *pool = sole_producer(relu->inputs[0], OP_MAX_POOL);
    node *conv = pool && pool->output_count == 1 && !node_quant(pool, 0)
                     ? conv_before(pool->inputs[0], 1, CONV_ACTIVATED)
                     : NULL;
    if (!conv)
        return false;
    node_set_attribute(b->graph, conv, ATTR_TEXT("activation", "relu"));
    return replace_value(b, relu->outputs[0], pool->outputs[0]);
}

static bool absorb_slope(builder *b, node *n)
{
    node *conv = conv_behind(b->graph, n->inputs[0], 1, CONV_ACTIVATED);
    double slope = 0;
    if (!is_scalar(n->inputs[1], &slope) || !absorb_activation(b, n, n->inputs[0], 1, "leaky_relu"))
        return false;
    node_set_attribute(b->graph, conv, ATTR_FLOAT("alpha", (float)slope));
    return true;
}

/* `n` clips `x` to two bounds, either of which may be NULL. */
static bool absorb_clip(builder *b, node *n, value *x, const value *low, const value *high)
{
    node *conv = conv_behind(b->graph, x, 1, CONV_CLIPPED);
    double least = -INFINITY, greatest = INFINITY;
    if (!conv || (low && !is_scalar(low, &least)) || (high && !is_scalar(high, &greatest)) ||
        !(least <= greatest) || !same_shape(x, n->outputs[0]))
        return false;
    node_set_attribute(b->graph, conv, ATTR_FLOAT("min", (float)least));
    node_set_attribute(b->graph, conv, ATTR_FLOAT("max", (float)greatest));
    return replace_value(b, n->outputs[0], x);
}

/* OpenVINO writes a Clip as Min(Max(x, low), high). */
static bool absorb_spelled_clip(builder *b, node *n)
{
    const node *raising = n->input_count == 2 ? sole_producer(n->inputs[0], OP_MAX) : NULL;
    return raising && raising->input_count == 2 &&
           absorb_clip(b, n, raising->inputs[0], raising->inputs[1], n->inputs[1]);
}

bool fuse_conv_activation(builder *b, node *n)
{
    if (n->op == OP_MUL || n->op == OP_DIV)
        return (n->op == OP_MUL && (absorb_gate(b, n, 0) || absorb_gate(b, n, 1))) ||
               absorb_spelled_hard_swish(b, n);
    if (n->op == OP_PRELU)
        return absorb_slope(b, n);
    if (n->op == OP_CLIP)
        return absorb_clip(b, n, n->inputs[0], node_input(n, 1), node_input(n, 2));
    if (n->op == OP_MIN)
        return absorb_spelled_clip(b, n);
    if (n->op == OP_RELU && absorb_pooled_relu(b, n))
        return true;
    const char *name = n->op == OP_HARD_SWISH ? "hardswish" : activation_name(n);
    return name && absorb_activation(b, n, n->inputs[0], 1, name);
}
