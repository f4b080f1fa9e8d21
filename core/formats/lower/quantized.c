/* Lowers ops on quantized integers to DequantizeLinear, the float op and QuantizeLinear (QDQ). That
 * is how they are defined, and it is the only form that fusion turns into annotations. */
#include "core/formats/lower/source_node.h"

/* An operand, its scale and its zero point follow each other. */
enum { OPERAND_INPUTS = 3 };

static value *dequantize(source_node *src, value *x, value *scale, value *zero_point, int64_t axis)
{
    return BUILD_WITH(source_part(src, "dequantize"), OP_DEQUANTIZE, ATTRS(ATTR_INT("axis", axis)),
                      x, scale, zero_point);
}

/* `axis` counts only if there are several scales. */
static value *operand_at(source_node *src, size_t slot, int64_t axis)
{
    return dequantize(src, source_input(src, slot), source_input(src, slot + 1),
                      source_input(src, slot + 2), axis);
}

/* Quantizes `y` with inputs `slot` and `slot + 1`. A missing zero point is 0 of `like`'s type. */
static value *quantize_result(source_node *src, value *y, size_t slot, const value *like)
{
    value *zero_point = source_input(src, slot + 1);
    builder *b = source_part(src, "quantize");
    return BUILD(b, OP_QUANTIZE, y, source_input(src, slot),
                 zero_point ? zero_point : number_like(b, like, 0));
}

/* Dequantizes an int32 bias, whose scale is the product of the two operands' scales. */
static value *scaled_bias(source_node *src, value *bias)
{
    builder *b = source_part(src, "bias");
    if (!bias)
        return NULL;
    value *scale = BUILD(b, OP_MUL, source_input(src, 1), source_input(src, OPERAND_INPUTS + 1));
    return BUILD(b, OP_MUL, build_cast(b, bias, scale->type), scale);
}

/* ---- QLinear ops that wrap a float op ---- */

/* "com.microsoft.QLinearAdd" wraps "Add". */
static const char *wrapped_op(const source_node *src)
{
    return strstr(src->op, "QLinear") + strlen("QLinear");
}

static value *lower_wrapped_unary(source_node *src)
{
    source_refuse_flag(src, "channels_last");
    value *y = source_delegate(src, wrapped_op(src), VALUES(operand_at(src, 0, 1)));
    return quantize_result(src, y, OPERAND_INPUTS, source_input(src, 0));
}

static value *lower_wrapped_binary(source_node *src)
{
    value *operands[2];
    operands[0] = operand_at(src, 0, -2);
    operands[1] = operand_at(src, OPERAND_INPUTS, -1);
    value *y = source_delegate(src, wrapped_op(src), operands, 2);
    return quantize_result(src, y, 2 * OPERAND_INPUTS, source_input(src, 0));
}

static value *lower_wrapped_softmax(source_node *src)
{
    enum { OPSET_SOFTMAX_ONE_AXIS = 13 };
    bool flat = source_int(src, "opset", 0) < OPSET_SOFTMAX_ONE_AXIS;
    value *x = operand_at(src, 0, 1);
    int axis = source_axis(src, flat ? 1 : -1, x->rank);
    builder *b = source_part(src, NULL);
    flat = flat && axis < x->rank - 1;
    value *rows = flat ? BUILD_WITH(b, OP_FLATTEN, ATTRS(ATTR_INT("axis", axis)), x) : x;
    value *y = BUILD_WITH(b, OP_SOFTMAX, ATTRS(ATTR_INT("axis", flat ? -1 : axis)), rows);
    return quantize_result(src, build_reshape(b, y, x->shape, x->rank), OPERAND_INPUTS,
                           source_input(src, 0));
}

static value *lower_wrapped_concat(source_node *src)
{
    enum { FIRST_OPERAND = 2 };
    LIST(value *) parts = {0};
    for (size_t slot = FIRST_OPERAND; slot < src->inputs.count; slot += OPERAND_INPUTS)
        LIST_PUSH(src->scratch, parts, operand_at(src, slot, 1));
    value *y = source_delegate(src, "Concat", parts.items, (int)parts.count);
    return quantize_result(src, y, 0, source_input(src, FIRST_OPERAND));
}

static value *lower_wrapped_where(source_node *src)
{
    value *inputs[3] = {source_input(src, 0)};
    inputs[1] = operand_at(src, 1, 1);
    inputs[2] = operand_at(src, 1 + OPERAND_INPUTS, 1);
    return quantize_result(src, source_delegate(src, "Where", inputs, 3), 1 + 2 * OPERAND_INPUTS,
                           source_input(src, 1));
}

static value *lower_renamed(source_node *src)
{
    return source_delegate(src, src->op + strlen(MICROSOFT), src->inputs.items,
                           (int)src->inputs.count);
}

/* ---- Products ---- */

static value *lower_wrapped_conv(source_node *src)
{
    enum { RESULT_SCALE = 2 * OPERAND_INPUTS, BIAS = RESULT_SCALE + 2 };
    value *inputs[3];
    inputs[0] = operand_at(src, 0, 1);
    inputs[1] = operand_at(src, OPERAND_INPUTS, 0);
    inputs[2] = scaled_bias(src, source_input(src, BIAS));
    value *y = source_delegate(src, "Conv", inputs, inputs[2] ? 3 : 2);
    return quantize_result(src, y, RESULT_SCALE, source_input(src, 0));
}

static value *lower_conv_integer(source_node *src)
{
    builder *b = &src->builder;
    value *centred[2];
    for (size_t i = 0; i < 2; i++) {
        value *zero_points = source_input(src, 2 + i), *ones = graph_scalar(b->graph, QRT_F32, 1);
        if (zero_points)
            ones = BUILD(b, OP_EXPAND, ones, BUILD(b, OP_SHAPE, zero_points));
        centred[i] = dequantize(src, source_input(src, i), ones, zero_points, !i);
    }
    return build_cast(b, source_delegate(src, "Conv", centred, 2), QRT_I32);
}

static value *lower_quantized_gemm(source_node *src)
{
    enum { BIAS = 2 * OPERAND_INPUTS, RESULT_SCALE };
    int64_t transposed = source_int(src, "transB", 0), flipped = source_int(src, "transA", 0);
    float alpha = source_float(src, "alpha", 1);
    value *x = operand_at(src, 0, 0);
    value *weight = operand_at(src, OPERAND_INPUTS, !transposed);
    value *bias = scaled_bias(src, source_input(src, BIAS));
    value *y = BUILD_WITH(source_part(src, NULL), OP_GEMM,
                          ATTRS(ATTR_INT("transA", flipped), ATTR_INT("transB", transposed),
                                ATTR_FLOAT("alpha", alpha), ATTR_FLOAT("beta", alpha)),
                          x, weight, bias);
    return source_input(src, RESULT_SCALE)
               ? quantize_result(src, y, RESULT_SCALE, source_input(src, 0))
               : y;
}

static value *dense(source_node *src, value *x, value *weight, value *bias)
{
    builder *b = source_part(src, NULL);
    return plus(b, BUILD(b, OP_MATMUL, x, weight), bias);
}

static value *lower_dynamic_matmul(source_node *src)
{
    enum { X, WEIGHT, BIAS = WEIGHT + OPERAND_INPUTS };
    const node *n = build_node(source_part(src, "quantize"), OP_DYNAMIC_QUANTIZE, NULL,
                               VALUES(source_input(src, X)), NULL, OPERAND_INPUTS);
    if (!n)
        return source_input(src, X);
    value *x = dequantize(src, n->outputs[0], n->outputs[1], n->outputs[2], 0);
    return dense(src, x, operand_at(src, WEIGHT, -1), source_input(src, BIAS));
}

static value *lower_matmul_to_float(source_node *src)
{
    enum { FIRST_SCALE = 2, FIRST_ZERO_POINT = 4, BIAS = 6 };
    value *operands[2];
    for (size_t i = 0; i < 2; i++)
        operands[i] = dequantize(src, source_input(src, i), source_input(src, FIRST_SCALE + i),
                                 source_input(src, FIRST_ZERO_POINT + i), i ? -1 : -2);
    return dense(src, operands[0], operands[1], source_input(src, BIAS));
}

/* ---- MatMulNBits ---- */

/* Each weight column is stored as blocks of quantized values, packed from a byte's low bits up. */
typedef struct packed_weights {
    int64_t depth, columns, bits, block, blocks;
    const value *values, *scales, *zero_points; /* zero points are packed too, or floats, or NULL */
} packed_weights;

static int64_t packed_bytes(const packed_weights *w, int64_t count)
{
    return (count * w->bits + CHAR_BIT - 1) / CHAR_BIT;
}

static int packed_at(const packed_weights *w, const uint8_t *values, int64_t index)
{
    int64_t bit = index * w->bits;
    return values[bit / CHAR_BIT] >> bit % CHAR_BIT & ((1 << w->bits) - 1);
}

static bool holds(const value *v, bool floats, int64_t count)
{
    return v->data && (floats ? type_is_float(v->type) : v->type == QRT_U8) &&
           value_fixed_count(v) == count;
}

static bool is_consistent(packed_weights *w)
{
    if ((w->bits != 2 && w->bits != 4 && w->bits != CHAR_BIT) || w->block < CHAR_BIT ||
        w->block % CHAR_BIT != 0 || shape_count((int64_t[]){w->columns, w->depth}, 2) < 1 ||
        shape_count((int64_t[]){w->columns, w->block}, 2) < 1)
        return false;
    w->blocks = (w->depth + w->block - 1) / w->block;
    const value *zeros = w->zero_points;
    return holds(w->values, false, w->columns * packed_bytes(w, w->blocks * w->block)) &&
           holds(w->scales, true, w->columns * w->blocks) &&
           (!zeros || holds(zeros, true, w->columns * w->blocks) ||
            holds(zeros, false, w->columns * packed_bytes(w, w->blocks)));
}

static float zero_point_of(const packed_weights *w, const tensor *zeros, int64_t column,
                           int64_t block)
{
    if (!w->zero_points)
        return (float)(1 << (w->bits - 1));
    if (zeros->type != QRT_U8)
        return (float)element_real(zeros->data, zeros->type, column * w->blocks + block);
    return (float)packed_at(w, (const uint8_t *)zeros->data + column * packed_bytes(w, w->blocks),
                            block);
}

/* Dequantizes the weights to FP32 [columns, depth]. */
static value *widen(graph *g, const packed_weights *w)
{
    float *weights = ARENA_NEW(g->arena, float, (size_t)(w->columns * w->depth));
    arena *scratch = arena_create(g->arena);
    const uint8_t *packed = constant_tensor(scratch, w->values).data;
    const tensor scales = constant_tensor(scratch, w->scales);
    const tensor zeros = w->zero_points ? constant_tensor(scratch, w->zero_points) : (tensor){0};
    for (int64_t i = 0; i < w->columns * w->blocks; i++) {
        int64_t column = i / w->blocks, first = i % w->blocks * w->block;
        float scale = (float)element_real(scales.data, scales.type, i);
        float zero_point = zero_point_of(w, &zeros, column, i % w->blocks);
        const uint8_t *values = packed + i * packed_bytes(w, w->block);
        for (int64_t k = 0; k < w->block && first + k < w->depth; k++)
            weights[column * w->depth + first + k] =
                ((float)packed_at(w, values, k) - zero_point) * scale;
    }
    arena_destroy(scratch);
    return graph_constant(g, w->values->name,
                          &(tensor){QRT_F32, 2, {w->columns, w->depth}, weights});
}

static value *lower_matmul_n_bits(source_node *src)
{
    enum { X, WEIGHTS, SCALES, ZERO_POINTS, GROUP_INDICES, BIAS };
    builder *b = &src->builder;
    packed_weights w = {.depth = source_int(src, "K", 0),
                        .columns = source_int(src, "N", 0),
                        .bits = source_int(src, "bits", 4),
                        .block = source_int(src, "block_size", 0),
                        .values = source_required(src, WEIGHTS),
                        .scales = source_required(src, SCALES),
                        .zero_points = source_input(src, ZERO_POINTS)};
    value *x = source_input(src, X);
    source_ignore(src, "accuracy_level");
    source_refuse_flag(src, "weight_prepacked");
    source_refuse_input(src, GROUP_INDICES, "g_idx");
    if (!source_floats(src, x) || !is_consistent(&w))
        return source_fail(src, QRT_INVALID,
                           "its weights must be constants that match K, N, bits and block_size");
    value *weight = build_transpose(b, widen(b->graph, &w), (int64_t[]){1, 0});
    value *y = BUILD(b, OP_MATMUL, build_cast(b, x, QRT_F32), weight);
    return plus(b, build_cast(b, y, x->type), source_input(src, BIAS));
}

#define CHANNELS_FIRST "without `channels_last`"

const lowered_op quantized_ops[] = {
    {"QLinearMatMul", 8, 8, 1, lower_wrapped_binary, NULL},
    {"QLinearConv", 8, 9, 1, lower_wrapped_conv, NULL},
    {"ConvInteger", 2, 4, 1, lower_conv_integer,
     "exact up to 2²⁴; runs in INT8 in the form that `quantize_dynamic` writes"},
    {MICROSOFT "QuantizeLinear", 2, 3, 1, lower_renamed, NULL},
    {MICROSOFT "DequantizeLinear", 2, 3, 1, lower_renamed, NULL},
    {MICROSOFT "QLinearAdd", 2, 8, 1, lower_wrapped_binary, NULL},
    {MICROSOFT "QLinearMul", 2, 8, 1, lower_wrapped_binary, NULL},
    {MICROSOFT "QLinearSigmoid", 2, 5, 1, lower_wrapped_unary, NULL},
    {MICROSOFT "QLinearLeakyRelu", 2, 5, 1, lower_wrapped_unary, NULL},
    {MICROSOFT "QLinearAveragePool", 2, 5, 1, lower_wrapped_unary, CHANNELS_FIRST},
    {MICROSOFT "QLinearGlobalAveragePool", 2, 5, 1, lower_wrapped_unary, CHANNELS_FIRST},
    {MICROSOFT "QLinearSoftmax", 2, 5, 1, lower_wrapped_softmax, NULL},
    {MICROSOFT "QLinearConcat", 4, INT_MAX, 1, lower_wrapped_concat, NULL},
    {MICROSOFT "QLinearWhere", 9, 9, 1, lower_wrapped_where, NULL},
    {MICROSOFT "QGemm", 6, 9, 1, lower_quantized_gemm, NULL},
    {MICROSOFT "DynamicQuantizeMatMul", 3, 5, 1, lower_dynamic_matmul, NULL},
    {MICROSOFT "MatMulIntegerToFloat", 4, 7, 1, lower_matmul_to_float, NULL},
    {MICROSOFT "MatMulNBits", 3, 6, 1, lower_matmul_n_bits,
     "without `g_idx`; the weights become FP32 at load"},
    {0},
};
