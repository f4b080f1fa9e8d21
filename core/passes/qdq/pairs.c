/* Normalises other tools' quantized graphs to the form that the fusions match: float ops with QDQ
 * pairs between them, each pair next to the op that it serves. No rule changes a result. */
#include "core/passes/qdq/pairs.h"

#include "core/passes/rewrite.h"

#include <math.h>

static bool read_mapping(const node *n, byte_mapping *mapping)
{
    const value *integers = n->op == OP_QUANTIZE ? n->outputs[0] : n->inputs[QUANTIZE_X];
    const value *reals = n->op == OP_QUANTIZE ? n->inputs[QUANTIZE_X] : n->outputs[0];
    double scale = 0, zero_point = 0;
    if (reals->type != QRT_F32 || (integers->type != QRT_U8 && integers->type != QRT_I8) ||
        !is_scalar(n->inputs[QUANTIZE_SCALE], &scale) || !isnormal((float)scale) || scale < 0 ||
        (node_input(n, QUANTIZE_ZERO_POINT) &&
         !is_scalar(n->inputs[QUANTIZE_ZERO_POINT], &zero_point)))
        return false;
    *mapping = (byte_mapping){(float)scale,
                              (int32_t)zero_point - (integers->type == QRT_I8 ? INT8_MIN : 0)};
    return true;
}

static bool share_mapping(const node *a, const node *b, byte_mapping *mapping)
{
    byte_mapping other;
    return a && b && read_mapping(a, mapping) && read_mapping(b, &other) &&
           mapping->scale == other.scale && mapping->zero_point == other.zero_point;
}

value *qdq_source(const value *v, byte_mapping *mapping)
{
    const node *dequantize = producer_of(v, OP_DEQUANTIZE);
    const node *quantize =
        dequantize ? producer_of(dequantize->inputs[QUANTIZE_X], OP_QUANTIZE) : NULL;
    byte_mapping found;
    if (!share_mapping(quantize, dequantize, &found))
        return NULL;
    if (mapping)
        *mapping = found;
    return quantize->inputs[QUANTIZE_X];
}

const value *past_qdq(const value *v, byte_mapping *mapping)
{
    const node *quantize = sole_consumer(v, OP_QUANTIZE);
    const node *dequantize = quantize ? sole_consumer(quantize->outputs[0], OP_DEQUANTIZE) : NULL;
    return dequantize && qdq_source(dequantize->outputs[0], mapping) ? dequantize->outputs[0] : v;
}

value *rebuilt_on(builder *b, const node *n, value *x)
{
    const node *built = build_with_input(b, n, 0, x);
    return built ? built->outputs[0] : x;
}

/* Quantizing with the parameters that just dequantized gives the same integers back. */
static bool cancel_requantization(builder *b, node *n)
{
    const node *before = producer_of(n->inputs[QUANTIZE_X], OP_DEQUANTIZE);
    return share_mapping(before, n, &(byte_mapping){0}) &&
           before->inputs[QUANTIZE_X]->type == n->outputs[0]->type &&
           replace_value(b, n->outputs[0], before->inputs[QUANTIZE_X]);
}

/* The quantized value, as uint8, that a Pad fills in; NaN if it is not a constant. */
static double filling_of(const node *pad)
{
    double filling = node_input(pad, PAD_FILLING) ? NAN : 0;
    is_scalar(node_input(pad, PAD_FILLING), &filling);
    return filling - (pad->outputs[0]->type == QRT_I8 ? INT8_MIN : 0);
}

/* Whether each output element is an element of the first input, or the zero point. */
static bool only_selects(const node *n, byte_mapping mapping)
{
    if (!n || n->output_count != 1)
        return false;
    if (n->op == OP_PAD)
        return strcmp(node_text(n, "mode", "constant"), "constant") != 0 ||
               filling_of(n) == mapping.zero_point;
    if (n->op == OP_RESIZE)
        return picks_elements(n);
    return is_layout(n) || n->op == OP_MAX_POOL || n->op == OP_SLICE || n->op == OP_GATHER;
}

/* Moves an op that only selects elements from the integers to the dequantized floats. */
static bool select_among_floats(builder *b, node *n)
{
    node *selection = n->inputs[QUANTIZE_X]->producer;
    const node *origin = selection;
    byte_mapping mapping;
    if (!read_mapping(n, &mapping))
        return false;
    while (only_selects(origin, mapping))
        origin = origin->inputs[0]->producer;
    if (origin == selection || !origin || origin->op != OP_QUANTIZE ||
        !share_mapping(origin, n, &mapping))
        return false;
    b->before = selection;
    if (selection->op == OP_PAD && node_input(selection, PAD_FILLING))
        node_set_input(selection, PAD_FILLING, NULL);
    value *floats = rebuilt_on(b, selection, rebuilt_on(b, n, selection->inputs[0]));
    return replace_value(b, selection->outputs[0], rebuilt_on(b, origin, floats));
}

static bool wants_qdq_next(const value *v)
{
    FOR_EACH_USE (u, v) {
        bool is_dense = u->node->op == OP_GEMM || u->node->op == OP_MATMUL;
        if (u->slot == 0 && (u->node->op == OP_QUANTIZE || op_has_window(u->node->op) ||
                             (is_dense && u->node->inputs[1]->rank == 2)))
            return true;
    }
    return false;
}

/* If `v` has one use and is a tensor times a scalar, returns that tensor; else NULL. */
static value *scaled_source(const value *v)
{
    const node *n = sole_producer(v, OP_MUL);
    for (int i = 0; n && i < 2; i++)
        if (is_scalar(n->inputs[i], &(double){0}) && same_shape(n->inputs[!i], v))
            return n->inputs[!i];
    return NULL;
}

static bool follows_layout(const value *v)
{
    return is_layout((scaled_source(v) ? scaled_source(v) : v)->producer);
}

/* Moves a scalar Mul out from between two layout changes, as sink_qdq moves a pair. Attention
 * cannot absorb a scale that comes before a QDQ pair. */
static bool sink_scaling(builder *b, node *n)
{
    value *x = scaled_source(n->inputs[0]);
    if (!x || !is_layout(x->producer))
        return false;
    const node *scaling = n->inputs[0]->producer;
    value *factor = build_reshape(b, other_input(scaling, x), NULL, 0),
          *moved = rebuilt_on(b, n, x);
    b->name = scaling->name;
    return replace_value(b, n->outputs[0], BUILD(b, OP_MUL, moved, factor));
}

/* Moves a QDQ pair after the layout change `n`: out from between two layout changes, which may then
 * cancel, or next to a matrix product, a Conv, a pool or another pair. */
static bool sink_qdq(builder *b, node *n)
{
    value *dequantized = n->inputs[0], *x = qdq_source(dequantized, NULL);
    if (!x ||
        !((follows_layout(x) && dequantized->use_count == 1) || wants_qdq_next(n->outputs[0])))
        return false;
    const node *dequantize = dequantized->producer;
    const node *quantize = dequantize->inputs[QUANTIZE_X]->producer;
    value *moved = rebuilt_on(b, quantize, rebuilt_on(b, n, x));
    return replace_value(b, n->outputs[0], rebuilt_on(b, dequantize, moved));
}

/* ---- MatMulInteger ---- */

bool is_run_scale_of(const value *scale, const value *integers)
{
    const node *n = producer_of(integers, OP_DYNAMIC_QUANTIZE);
    return n && n->output_count > QUANTIZE_SCALE && n->outputs[QUANTIZE_SCALE] == scale;
}

static bool fits_zero_points(const value *scale, const value *zero_points)
{
    return scale->rank <= 1 &&
           (!zero_points || value_fixed_count(zero_points) == value_fixed_count(scale));
}

/* Cast(MatMulInteger(a, b)) * (a's scale * b's scale) is the product of the dequantized a and b. */
static bool dequantize_operands(builder *b, node *n, int slot)
{
    const node *cast = producer_of(n->inputs[slot], OP_CAST);
    const node *sums = cast ? producer_of(cast->inputs[0], OP_MATMUL_INTEGER) : NULL;
    const node *scales = producer_of(n->inputs[!slot], OP_MUL);
    if (!sums || !scales || n->outputs[0]->type != QRT_F32 || sums->inputs[1]->rank < 2 ||
        !same_shape(n->outputs[0], sums->outputs[0]))
        return false;
    bool swapped = !is_run_scale_of(scales->inputs[0], sums->inputs[0]);
    if (!is_run_scale_of(scales->inputs[swapped], sums->inputs[0]))
        return false;
    for (int i = 0; i < 2; i++)
        if (!fits_zero_points(scales->inputs[i != swapped], node_input(sums, 2 + i)))
            return false;
    b->name = sums->name;
    value *operands[2];
    for (int i = 0; i < 2; i++)
        operands[i] = BUILD_WITH(b, OP_DEQUANTIZE, ATTRS(ATTR_INT("axis", -1)), sums->inputs[i],
                                 scales->inputs[i != swapped], node_input(sums, 2 + i));
    return replace_value(b, n->outputs[0], build(b, OP_MATMUL, NULL, operands, 2));
}

bool arrange_qdq_pairs(builder *b, node *n)
{
    if (n->op == OP_MUL)
        return dequantize_operands(b, n, 0) || dequantize_operands(b, n, 1) ||
               scale_conv_integer(b, n, 0) || scale_conv_integer(b, n, 1);
    if (n->op == OP_QUANTIZE)
        return cancel_requantization(b, n);
    if (n->op == OP_DEQUANTIZE)
        return select_among_floats(b, n) || unify_channel_scales(b, n);
    if (picks_elements(n))
        return repeat_qdq(b, n);
    return is_layout(n) && (sink_qdq(b, n) || sink_scaling(b, n) || repeat_qdq(b, n));
}
