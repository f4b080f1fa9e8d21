/* Fuses the ops that qrt writes for a Linear with run-time scales. With x pre-scaled:
 *
 *     scale = Max(Max(ReduceMax(x), 1e-30) / above, ReduceMin(x) / -below)
 *     sums = MatMulInteger(QuantizeLinear(x / scale, 1, zero point), weight, zero points...)
 *     Cast(sums) * the weight's scales * scale */
#include "core/ops/math/quantize.h"
#include "core/passes/qdq/annotations.h"
#include "core/passes/rewrite.h"

enum { SUMS_X, SUMS_WEIGHT, SUMS_X_ZERO_POINT, SUMS_WEIGHT_ZERO_POINT };

static bool is_row_scale(const value *scale, const value *x, const qrt_quant *quant)
{
    const node *greater = producer_of(scale, OP_MAX);
    if (!greater || greater->input_count != 2)
        return false;
    const value *high = operand_with(greater->inputs[0], OP_DIV, row_steps_above(quant));
    const value *low = operand_with(greater->inputs[1], OP_DIV, -row_steps_below(quant));
    return reduced_operand(operand_with(high, OP_MAX, SMALLEST_ROW_RANGE), OP_REDUCE_MAX) == x &&
           reduced_operand(low, OP_REDUCE_MIN) == x;
}

/* Matches the quantization by `scale` of the first input of `reader`, a MatMulInteger or a
 * DequantizeLinear, and sets `*x` to its float source. Both have its zero point in one slot. */
static const qrt_quant *take_row_annotation(graph *g, const node *reader, const value *scale,
                                            value **x)
{
    const node *quantize = producer_of(reader->inputs[SUMS_X], OP_QUANTIZE);
    const node *division = quantize ? producer_of(quantize->inputs[0], OP_DIV) : NULL;
    double added = 0;
    if (!division || division->inputs[1] != scale || scale->type != QRT_F32 ||
        !is_number(quantize->inputs[1], 1) || !is_scalar(node_input(quantize, 2), &added) ||
        !is_number(node_input(reader, SUMS_X_ZERO_POINT), added))
        return NULL;
    const int32_t zero_point = (int32_t)added;
    qrt_quant quant = {sizeof quant, quantize->outputs[0]->type, .granularity = QRT_PER_ROW};
    if (zero_point != 0)
        quant.zero_points = arena_copy(g->arena, &zero_point, sizeof zero_point);
    *x = division->inputs[0];
    if (!is_row_annotation(&quant) || !is_row_scale(scale, *x, &quant))
        return NULL;
    return take_pre_scale(g, x, quant);
}

const qrt_quant *take_rescaled_rows(graph *g, value **x)
{
    const node *scaling = producer_of(*x, OP_MUL);
    const node *dequantize = scaling ? producer_of(scaling->inputs[0], OP_DEQUANTIZE) : NULL;
    if (!dequantize || !is_number(dequantize->inputs[QUANTIZE_SCALE], 1))
        return NULL;
    value *source = NULL;
    const qrt_quant *quant = take_row_annotation(g, dequantize, scaling->inputs[1], &source);
    *x = quant ? source : *x;
    return quant;
}

bool fuse_row_scales(builder *b, node *n)
{
    if (n->op != OP_MUL)
        return false;
    /* The product with a weight scale of 1 has been simplified away. */
    const node *scaling = producer_of(n->inputs[0], OP_MUL);
    const node *cast = producer_of(scaling ? scaling->inputs[0] : n->inputs[0], OP_CAST);
    const node *sums = cast ? producer_of(cast->inputs[0], OP_MATMUL_INTEGER) : NULL;
    if (!sums || !same_shape(sums->outputs[0], n->outputs[0]))
        return false;
    value *weight = sums->inputs[SUMS_WEIGHT];
    const bool transposed = past_transpose(&weight);
    if (!weight->data || weight->rank != 2 || value_fixed_count(weight) <= 0)
        return false;
    value *x = NULL;
    const qrt_quant *quant[LINEAR_INPUTS] = {take_row_annotation(b->graph, sums, n->inputs[1], &x)};
    if (!quant[LINEAR_X])
        return false;
    const value *scales = scaling ? scaling->inputs[1] : graph_scalar(b->graph, QRT_F32, 1);
    quant[LINEAR_WEIGHT] = weight_annotation(
        b->graph, weight, scales, node_input(sums, SUMS_WEIGHT_ZERO_POINT), transposed ? 0 : 1);
    if (!quant[LINEAR_WEIGHT])
        return false;
    b->name = sums->name;
    const node *linear = build_node(b, OP_LINEAR, ATTRS(ATTR_INT("transposed", transposed)),
                                    VALUES(x, weight, NULL, NULL), quant, 1);
    return linear && replace_value(b, n->outputs[0], linear->outputs[0]);
}
