/* Elementwise layers, reductions, norms and products. */
#include "core/formats/openvino/layers.h"

#include <math.h>

/* ---- Elementwise ---- */

/* Refuses PaddlePaddle's rule, which aligns the operands at another axis than the last. */
static void check_broadcasting(source_node *src)
{
    layer_choice(src, "auto_broadcast", CHOICES("numpy", "none", "explicit"));
}

/* A layer that is an ONNX op with the same inputs, and the same name unless `renamed` lists it. */
static value *lower_alike(source_node *src)
{
    static const char *const renamed[][2] = {{"Multiply", "Mul"},
                                             {"Subtract", "Sub"},
                                             {"Power", "Pow"},
                                             {"Maximum", "Max"},
                                             {"Minimum", "Min"},
                                             {"Negative", "Neg"},
                                             {"Ceiling", "Ceil"},
                                             {"ReLU", "Relu"},
                                             {"SoftPlus", "Softplus"},
                                             {"HSwish", "HardSwish"},
                                             {"LessEqual", "LessOrEqual"},
                                             {"GreaterEqual", "GreaterOrEqual"},
                                             {"LogicalAnd", "And"},
                                             {"LogicalOr", "Or"},
                                             {"LogicalXor", "Xor"},
                                             {"LogicalNot", "Not"},
                                             {"SoftSign", "Softsign"},
                                             {"Select", "Where"},
                                             {"FloorMod", "Mod"},
                                             {"ConvertLike", "CastLike"}};
    const char *op = src->op;
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        if (strcmp(renamed[i][0], src->op) == 0)
            op = renamed[i][1];
    check_broadcasting(src);
    return build_onnx(&src->builder, op, NULL, src->inputs.items, (int)src->inputs.count);
}

static value *lower_bitwise(source_node *src)
{
    const bool logical = source_input(src, 0)->type == QRT_BOOL;
    check_broadcasting(src);
    return build_onnx(&src->builder, src->op + (logical ? strlen("Bitwise") : 0), NULL,
                      src->inputs.items, (int)src->inputs.count);
}

static value *lower_shift(source_node *src)
{
    const char *direction = strstr(src->op, "Left") ? "LEFT" : "RIGHT";
    check_broadcasting(src);
    return build_onnx(&src->builder, "BitShift", ATTRS(ATTR_TEXT("direction", direction)),
                      src->inputs.items, 2);
}

static value *lower_round(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    if (!type_is_float(x->type))
        return x;
    value *even = BUILD(b, OP_ROUND, x);
    if (!layer_choice(src, "mode", CHOICES("half_to_even", "half_away_from_zero")))
        return even;
    value *is_tie =
        BUILD(b, OP_EQUAL, BUILD(b, OP_ABS, BUILD(b, OP_SUB, x, even)), number_like(b, x, 0.5));
    return BUILD(b, OP_WHERE, is_tie, plus(b, x, times(b, BUILD(b, OP_SIGN, x), 0.5)), even);
}

static value *lower_is_inf(source_node *src)
{
    return build_onnx(&src->builder, "IsInf",
                      ATTRS(ATTR_INT("detect_negative", layer_flag(src, "detect_negative", true)),
                            ATTR_INT("detect_positive", layer_flag(src, "detect_positive", true))),
                      src->inputs.items, 1);
}

static value *lower_is_finite(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    return BUILD(b, OP_LESS, BUILD(b, OP_ABS, x), number_like(b, x, INFINITY));
}

static value *lower_multiply(source_node *src)
{
    value *weights = dequantized_weights(src);
    return weights ? weights : lower_alike(src);
}

static value *lower_convert(source_node *src)
{
    return build_cast(&src->builder, source_input(src, 0), layer_type(src, "destination_type", 0));
}

static value *lower_divide(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0), *y = source_input(src, 1);
    check_broadcasting(src);
    if (!type_is_float(x->type) && layer_flag(src, "m_pythondiv", true))
        x = BUILD(b, OP_SUB, x, BUILD(b, OP_MOD, x, y));
    return BUILD(b, OP_DIV, x, y);
}

static value *lower_mod(source_node *src)
{
    check_broadcasting(src);
    return build(&src->builder, OP_MOD, ATTRS(ATTR_INT("fmod", 1)), src->inputs.items, 2);
}

static value *lower_not_equal(source_node *src)
{
    builder *b = &src->builder;
    check_broadcasting(src);
    return BUILD(b, OP_NOT, build(b, OP_EQUAL, NULL, src->inputs.items, 2));
}

static value *lower_squared_difference(source_node *src)
{
    builder *b = &src->builder;
    check_broadcasting(src);
    value *difference = build(b, OP_SUB, NULL, src->inputs.items, 2);
    return BUILD(b, OP_MUL, difference, difference);
}

static value *lower_clamp(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    const double low = layer_real(src, "min", -INFINITY), high = layer_real(src, "max", INFINITY);
    const bool whole = !type_is_float(x->type);
    return BUILD(b, OP_CLIP, x, number_like(b, x, whole ? ceil(low) : low),
                 number_like(b, x, whole ? floor(high) : high));
}

/* A vector of slopes applies along the channel axis, unless their lengths are fixed and differ. */
static value *lower_prelu(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0), *slopes = source_input(src, 1);
    if (slopes->rank == 1 && x->rank > 1 &&
        (slopes->shape[0] == x->shape[1] || dim_fixed(slopes->shape[0]) < 0 ||
         dim_fixed(x->shape[1]) < 0))
        slopes = along_axis(b, slopes, 1, x->rank);
    return BUILD(b, OP_PRELU, x, slopes);
}

static value *lower_gelu(source_node *src)
{
    const char *approximate =
        layer_choice(src, "approximation_mode", CHOICES("erf", "tanh")) ? "tanh" : "none";
    return BUILD_WITH(&src->builder, OP_GELU, ATTRS(ATTR_TEXT("approximate", approximate)),
                      source_input(src, 0));
}

static value *lower_elu(source_node *src)
{
    return build_onnx(&src->builder, "Elu",
                      ATTRS(ATTR_FLOAT("alpha", (float)layer_real(src, "alpha", 1))),
                      src->inputs.items, 1);
}

static value *lower_selu(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    value *bent = BUILD(b, OP_PRELU, build_onnx(b, "Elu", NULL, &x, 1), source_input(src, 1));
    return BUILD(b, OP_MUL, bent, source_input(src, 2));
}

static value *lower_swish(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0), *beta = source_input(src, 1);
    return BUILD(b, OP_MUL, x, BUILD(b, OP_SIGMOID, beta ? BUILD(b, OP_MUL, x, beta) : x));
}

/* Also HSigmoid, which has no further inputs. */
static value *lower_hard_sigmoid(source_node *src)
{
    double numbers[] = {1.0 / 6, 0.5};
    for (size_t i = 1; i < src->inputs.count; i++) {
        const double *given = constant_reals(src, source_input(src, i));
        if (!given || value_fixed_count(source_input(src, i)) != 1)
            return source_fail(src, QRT_UNSUPPORTED, "alpha and beta must be constants");
        numbers[i - 1] = *given;
    }
    return BUILD_WITH(
        &src->builder, OP_HARD_SIGMOID,
        ATTRS(ATTR_FLOAT("alpha", (float)numbers[0]), ATTR_FLOAT("beta", (float)numbers[1])),
        source_input(src, 0));
}

/* ---- Along axes ---- */

static value *lower_softmax(source_node *src)
{
    return BUILD_WITH(&src->builder,
                      strcmp(src->op, "LogSoftmax") == 0 ? OP_LOG_SOFTMAX : OP_SOFTMAX,
                      ATTRS(ATTR_INT("axis", layer_int(src, "axis", 1))), source_input(src, 0));
}

static value *lower_reduction(source_node *src)
{
    const char *op = strcmp(src->op, "ReduceLogicalAnd") == 0  ? "ReduceMin"
                     : strcmp(src->op, "ReduceLogicalOr") == 0 ? "ReduceMax"
                                                               : src->op;
    const attribute *attributes = ATTRS(ATTR_INT("keepdims", layer_flag(src, "keep_dims", false)),
                                        ATTR_INT("noop_with_empty_axes", 1));
    return build_onnx(&src->builder, op, attributes,
                      VALUES(source_input(src, 0), input_vector(src, 1)));
}

static value *lower_cum_sum(source_node *src)
{
    builder *b = &src->builder;
    const int64_t axis = source_input(src, 1) ? input_int(src, 1) : 0;
    return BUILD_WITH(b, OP_CUM_SUM,
                      ATTRS(ATTR_INT("exclusive", layer_flag(src, "exclusive", false)),
                            ATTR_INT("reverse", layer_flag(src, "reverse", false))),
                      source_input(src, 0), graph_scalar(b->graph, QRT_I64, (double)axis));
}

static value *normalised_axes(source_node *src)
{
    if (source_input(src, 1))
        return input_vector(src, 1);
    integers axes = layer_ints(src, "reduction_axes");
    if (axes.count == 0)
        for (int axis = layer_flag(src, "across_channels", false) ? 1 : 2;
             axis < source_input(src, 0)->rank; axis++)
            axes.of[axes.count++] = axis;
    return graph_int64s(src->builder.graph, axes.of, axes.count);
}

/* Uses the pattern that fuses into a LayerNormalization with the following scale and shift. */
static value *lower_mvn(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0), *axes = normalised_axes(src);
    value *centred = BUILD(b, OP_SUB, x, BUILD(b, OP_REDUCE_MEAN, x, axes));
    if (!layer_flag(src, "normalize_variance", true))
        return centred;
    value *epsilon = number_like(b, x, layer_real(src, "eps", 0));
    value *variance = BUILD(b, OP_REDUCE_MEAN, BUILD(b, OP_MUL, centred, centred), axes);
    const bool outside = layer_choice(src, "eps_mode", CHOICES("inside_sqrt", "outside_sqrt"));
    value *deviation = BUILD(b, OP_SQRT, plus(b, variance, outside ? NULL : epsilon));
    return BUILD(b, OP_DIV, centred, plus(b, deviation, outside ? epsilon : NULL));
}

static value *lower_normalize_l2(source_node *src)
{
    builder *b = &src->builder;
    value *x = source_input(src, 0);
    value *squares = BUILD_WITH(b, OP_REDUCE_SUM, ATTRS(ATTR_INT("noop_with_empty_axes", 1)),
                                BUILD(b, OP_MUL, x, x), input_vector(src, 1));
    const op_id guard = layer_choice(src, "eps_mode", CHOICES("add", "max")) ? OP_MAX : OP_ADD;
    squares = BUILD(b, guard, squares, number_like(b, x, layer_real(src, "eps", 0)));
    return BUILD(b, OP_DIV, x, BUILD(b, OP_SQRT, squares));
}

static value *lower_group_norm(source_node *src)
{
    return build_onnx(&src->builder, "GroupNormalization",
                      ATTRS(ATTR_INT("num_groups", layer_int(src, "num_groups", 0)),
                            ATTR_FLOAT("epsilon", (float)layer_real(src, "epsilon", 0))),
                      src->inputs.items, 3);
}

/* ---- Products ---- */

static value *transposed_if(source_node *src, value *x, const char *flag)
{
    if (!layer_flag(src, flag, false) || x->rank < 2)
        return x;
    return build_move_axis(&src->builder, x, x->rank - 1, x->rank - 2);
}

static value *lower_matmul(source_node *src)
{
    value *left = transposed_if(src, source_input(src, 0), "transpose_a");
    return BUILD(&src->builder, OP_MATMUL, left,
                 transposed_if(src, source_input(src, 1), "transpose_b"));
}

static value *lower_einsum(source_node *src)
{
    const char *equation = source_text(src, "equation", "");
    return build_onnx(&src->builder, "Einsum", ATTRS(ATTR_TEXT("equation", equation)),
                      src->inputs.items, (int)src->inputs.count);
}

/* A scalar mask means no mask, and a causal layer ignores its mask. */
static value *lower_attention(source_node *src)
{
    enum { Q, K, V, MASK, SCALE };
    builder *b = &src->builder;
    value **given = src->inputs.items, *scale = source_input(src, SCALE);
    const bool causal = layer_flag(src, "causal", false);
    value *mask =
        causal || src->inputs.count <= MASK || given[MASK]->rank == 0 ? NULL : given[MASK];
    bool lacks_heads = !mask || mask->rank <= 3;
    for (int i = Q; i <= V; i++)
        lacks_heads &= source_rank(src, given[i], 2, QRT_MAX_RANK) && given[i]->rank == 3;
    /* With an axis for one head, the layer can be fused. */
    for (int i = Q; lacks_heads && i <= V; i++)
        given[i] = with_axis(b, given[i], 1);
    mask = lacks_heads && mask && mask->rank == 3 ? with_axis(b, mask, 1) : mask;
    if (!source_ok(src))
        return given[Q];
    const dim *depth = given[Q]->shape[given[Q]->rank - 1];
    if (!scale && dim_fixed(depth) < 0)
        scale =
            BUILD(b, OP_RECIPROCAL,
                  BUILD(b, OP_SQRT, build_cast(b, build_dim(b, depth, QRT_I64), given[Q]->type)));
    const double *known =
        scale && value_fixed_count(scale) == 1 ? constant_reals(src, scale) : NULL;
    const bool scales_queries = scale && (!known || *known == 0);
    value *q = scales_queries ? BUILD(b, OP_MUL, given[Q], scale) : given[Q];
    const double factor = scales_queries ? 1 : known ? *known : 0;
    value *y = source_attention(src, q, given[K], given[V], mask, factor, causal);
    return lacks_heads ? without_axis(b, y, 1) : y;
}

/* clang-format off */
#define ALIKE(name, inputs) {name, inputs, inputs, 1, lower_alike, NULL}
#define REDUCTION(name) {name, 2, 2, 1, lower_reduction, NULL}

const lowered_op arithmetic_layers[] = {
    ALIKE("Abs", 1), ALIKE("Negative", 1), ALIKE("Sqrt", 1), ALIKE("Exp", 1), ALIKE("Log", 1),
    ALIKE("Erf", 1), ALIKE("Tanh", 1), ALIKE("Sigmoid", 1), ALIKE("ReLU", 1), ALIKE("Floor", 1),
    ALIKE("Ceiling", 1), ALIKE("Sign", 1), ALIKE("Sin", 1), ALIKE("Cos", 1),
    ALIKE("SoftPlus", 1), ALIKE("Mish", 1), ALIKE("HSwish", 1), ALIKE("IsNaN", 1),
    ALIKE("LogicalNot", 1), ALIKE("Add", 2), ALIKE("Subtract", 2),
    ALIKE("Power", 2), ALIKE("Maximum", 2), ALIKE("Minimum", 2), ALIKE("FloorMod", 2),
    ALIKE("Equal", 2), ALIKE("Less", 2), ALIKE("LessEqual", 2), ALIKE("Greater", 2),
    ALIKE("GreaterEqual", 2), ALIKE("LogicalAnd", 2), ALIKE("LogicalOr", 2), ALIKE("LogicalXor", 2),
    ALIKE("ConvertLike", 2), ALIKE("Select", 3),
    ALIKE("Tan", 1), ALIKE("Asin", 1), ALIKE("Acos", 1), ALIKE("Atan", 1), ALIKE("Sinh", 1),
    ALIKE("Cosh", 1), ALIKE("Asinh", 1), ALIKE("Acosh", 1), ALIKE("Atanh", 1), ALIKE("SoftSign", 1),
    ALIKE("Identity", 1),
    REDUCTION("ReduceMean"), REDUCTION("ReduceSum"), REDUCTION("ReduceMax"), REDUCTION("ReduceMin"),
    REDUCTION("ReduceProd"), REDUCTION("ReduceL1"), REDUCTION("ReduceL2"),
    REDUCTION("ReduceLogicalAnd"), REDUCTION("ReduceLogicalOr"),
    {"BitwiseAnd", 2, 2, 1, lower_bitwise, NULL},
    {"BitwiseOr", 2, 2, 1, lower_bitwise, NULL},
    {"BitwiseXor", 2, 2, 1, lower_bitwise, NULL},
    {"BitwiseNot", 1, 1, 1, lower_bitwise, NULL},
    {"BitwiseLeftShift", 2, 2, 1, lower_shift, NULL},
    {"BitwiseRightShift", 2, 2, 1, lower_shift, NULL},
    {"Round", 1, 1, 1, lower_round, NULL},
    {"IsInf", 1, 1, 1, lower_is_inf, NULL},
    {"IsFinite", 1, 1, 1, lower_is_finite, NULL},
    {"Selu", 3, 3, 1, lower_selu, NULL},
    {"Multiply", 2, 2, 1, lower_multiply, NULL},
    {"Convert", 1, 1, 1, lower_convert, NULL},
    {"Divide", 2, 2, 1, lower_divide, NULL},
    {"Mod", 2, 2, 1, lower_mod, NULL},
    {"NotEqual", 2, 2, 1, lower_not_equal, NULL},
    {"SquaredDifference", 2, 2, 1, lower_squared_difference, NULL},
    {"Clamp", 1, 1, 1, lower_clamp, NULL},
    {"PReLU", 2, 2, 1, lower_prelu, NULL},
    {"Gelu", 1, 1, 1, lower_gelu, NULL},
    {"Elu", 1, 1, 1, lower_elu, NULL},
    {"Swish", 1, 2, 1, lower_swish, NULL},
    {"HSigmoid", 1, 1, 1, lower_hard_sigmoid, NULL},
    {"HardSigmoid", 3, 3, 1, lower_hard_sigmoid, NULL},
    {"SoftMax", 1, 1, 1, lower_softmax, NULL},
    {"Softmax", 1, 1, 1, lower_softmax, NULL},
    {"LogSoftmax", 1, 1, 1, lower_softmax, NULL},
    {"CumSum", 1, 2, 1, lower_cum_sum, NULL},
    {"MVN", 1, 2, 1, lower_mvn, NULL},
    {"NormalizeL2", 2, 2, 1, lower_normalize_l2, NULL},
    {"GroupNormalization", 3, 3, 1, lower_group_norm, NULL},
    {"MatMul", 2, 2, 1, lower_matmul, NULL},
    {"Einsum", 1, INT_MAX, 1, lower_einsum, NULL},
    {"ScaledDotProductAttention", 3, 5, 1, lower_attention, "without a sink"},
    {0},
};
/* clang-format on */
