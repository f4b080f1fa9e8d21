/* Brings the quantization in other tools' files to the form that the fusions know: float ops with
 * roundings between them, each next to the op that it serves. No rule changes a result. */
#include "core/passes/qdq/pairs.h"

#include "core/passes/rewrite.h"

#include <math.h>

enum { SCALED, SCALE, ZERO_POINT };

static bool read_grid(const node *n, byte_mapping *grid)
{
    const value *integers = n->op == OP_QUANTIZE ? n->outputs[0] : n->inputs[SCALED];
    const value *reals = n->op == OP_QUANTIZE ? n->inputs[SCALED] : n->outputs[0];
    double scale = 0, zero_point = 0;
    if (reals->type != QRT_F32 || (integers->type != QRT_U8 && integers->type != QRT_I8) ||
        !is_scalar(n->inputs[SCALE], &scale) || !isnormal((float)scale) || scale < 0 ||
        (node_input(n, ZERO_POINT) && !is_scalar(n->inputs[ZERO_POINT], &zero_point)))
        return false;
    *grid = (byte_mapping){(float)scale,
                           (int32_t)zero_point - (integers->type == QRT_I8 ? INT8_MIN : 0)};
    return true;
}

static bool share_grid(const node *a, const node *b, byte_mapping *grid)
{
    byte_mapping other;
    return a && b && read_grid(a, grid) && read_grid(b, &other) && grid->scale == other.scale &&
           grid->zero_point == other.zero_point;
}

value *qdq_source(const value *v, byte_mapping *grid)
{
    const node *dequantize = producer_of(v, OP_DEQUANTIZE);
    const node *quantize = dequantize ? producer_of(dequantize->inputs[SCALED], OP_QUANTIZE) : NULL;
    byte_mapping found;
    if (!share_grid(quantize, dequantize, &found))
        return NULL;
    if (grid)
        *grid = found;
    return quantize->inputs[SCALED];
}

const value *past_qdq(const value *v, byte_mapping *grid)
{
    const node *quantize = sole_consumer(v, OP_QUANTIZE);
    const node *dequantize = quantize ? sole_consumer(quantize->outputs[0], OP_DEQUANTIZE) : NULL;
    return dequantize && qdq_source(dequantize->outputs[0], grid) ? dequantize->outputs[0] : v;
}

value *rebuilt_on(builder *b, const node *n, value *x)
{
    value **inputs = arena_copy(b->graph->arena, n->inputs, n->input_count * sizeof *inputs);
    inputs[0] = x;
    b->name = n->name;
    const node *built = build_like(b, n, inputs);
    return built ? built->outputs[0] : x;
}

/* Quantizing what was dequantized on the same grid gives the integers back. */
static bool cancel_requantization(builder *b, node *n)
{
    const node *before = producer_of(n->inputs[SCALED], OP_DEQUANTIZE);
    return share_grid(before, n, &(byte_mapping){0}) &&
           before->inputs[SCALED]->type == n->outputs[0]->type &&
           replace_value(b, n->outputs[0], before->inputs[SCALED]);
}

enum { PAD_FILLING = 2 };

/* The code that a Pad fills in, or NaN. */
static double filling_of(const node *pad)
{
    double code = node_input(pad, PAD_FILLING) ? NAN : 0;
    is_scalar(node_input(pad, PAD_FILLING), &code);
    return code - (pad->outputs[0]->type == QRT_I8 ? INT8_MIN : 0);
}

/* Whether each element of the result is one of the first input's, or is 0 on the grid. */
static bool only_selects(const node *n, byte_mapping grid)
{
    if (!n || n->output_count != 1)
        return false;
    if (n->op == OP_PAD)
        return strcmp(node_text(n, "mode", "constant"), "constant") != 0 ||
               filling_of(n) == grid.zero_point;
    if (n->op == OP_RESIZE)
        return strcmp(node_text(n, "mode", "nearest"), "nearest") == 0 &&
               !strstr(node_text(n, "coordinate_transformation_mode", ""), "crop");
    return is_layout(n) || n->op == OP_MAX_POOL || n->op == OP_SLICE || n->op == OP_GATHER;
}

/* An op that only selects among integers may as well select among their floats. */
static bool select_among_floats(builder *b, node *n)
{
    node *selection = n->inputs[SCALED]->producer;
    const node *origin = selection;
    byte_mapping grid;
    if (!read_grid(n, &grid))
        return false;
    while (only_selects(origin, grid))
        origin = origin->inputs[0]->producer;
    if (origin == selection || !origin || origin->op != OP_QUANTIZE ||
        !share_grid(origin, n, &grid))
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

/* The tensor that `v` is a number times, if nothing else reads `v`; else NULL. */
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

/* Attention cannot take in a scale that comes before a rounding, so that moves out from between
 * two changes of layout too. */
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

/* A rounding moves past a change of layout: out from between two, which may then cancel, or up to
 * a product, a window or another rounding. */
static bool sink_qdq(builder *b, node *n)
{
    value *rounded = n->inputs[0], *x = qdq_source(rounded, NULL);
    if (!x || !((follows_layout(x) && rounded->use_count == 1) || wants_qdq_next(n->outputs[0])))
        return false;
    const node *dequantize = rounded->producer, *quantize = dequantize->inputs[SCALED]->producer;
    value *moved = rebuilt_on(b, quantize, rebuilt_on(b, n, x));
    return replace_value(b, n->outputs[0], rebuilt_on(b, dequantize, moved));
}

/* ---- MatMulInteger ---- */

static bool is_run_scale_of(const value *scale, const value *integers)
{
    const node *n = producer_of(integers, OP_DYNAMIC_QUANTIZE);
    return n && n->output_count > SCALE && n->outputs[SCALE] == scale;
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
        return dequantize_operands(b, n, 0) || dequantize_operands(b, n, 1);
    if (n->op == OP_QUANTIZE)
        return cancel_requantization(b, n);
    if (n->op == OP_DEQUANTIZE)
        return select_among_floats(b, n) || unify_channel_scales(b, n);
    if (picks_elements(n))
        return repeat_qdq(b, n);
    return is_layout(n) && (sink_qdq(b, n) || sink_scaling(b, n));
}
