/* Cases for the ONNX ops that reach plugins. */
#include "check/case.h"

enum { WIDTH = 19 }; /* no vector's length divides it */

#define TOKENS SHAPE(BATCH, LENGTH, WIDTH)
#define INTEGERS DRAW(-9, 1, 19)
#define TRUTHS DRAW(0, 1, 2)
#define INTS(c, ...)                                                                               \
    graph_int64s((c)->builder.graph, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

/* Adds the node and makes it an output. */
#define APPLY(c, op, attributes, ...)                                                              \
    case_output(c, BUILD_WITH(&(c)->builder, op, attributes, __VA_ARGS__))

static check_case *op_case(suite *s, op_id op, const char *variant)
{
    return add_case(s, FP32_TOLERANCE, "%s: %s", op_row_of(op)->name, variant);
}

static value *tokens(check_case *c)
{
    return case_input(c, QRT_F32, TOKENS, REALS);
}

/* Divisors and bases are positive. */
static filling operand_filling(qrt_type type, bool positive)
{
    if (type == QRT_BOOL)
        return TRUTHS;
    if (type_is_float(type))
        return positive ? POSITIVE_REALS : REALS;
    return positive ? DRAW(1, 1, 4) : INTEGERS;
}

static void add_unary(suite *s, op_id op, qrt_type type, filling f)
{
    check_case *c = op_case(s, op, type_name(type));
    c->samples_independent = true;
    APPLY(c, op, NULL, case_input(c, type, TOKENS, f));
}

static void add_unary_cases(suite *s)
{
    static const op_id anywhere[] = {OP_ABS,     OP_NEG,          OP_ERF,       OP_TANH,
                                     OP_SIGMOID, OP_RELU,         OP_GELU,      OP_IS_NAN,
                                     OP_ROUND,   OP_HARD_SIGMOID, OP_HARD_SWISH};
    const filling wide = DRAW(-100, 0.0625, 3200), near_zero = DRAW(-10, 0.015625, 1280);
    for (size_t i = 0; i < COUNT_OF(anywhere); i++)
        add_unary(s, anywhere[i], QRT_F32, wide);
    static const op_id others[] = {OP_SIN, OP_COS, OP_ATAN, OP_ASINH, OP_FLOOR, OP_CEIL, OP_SIGN};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        add_unary(s, others[i], QRT_F32, near_zero);
    add_unary(s, OP_EXP, QRT_F32, near_zero);
    add_unary(s, OP_SQRT, QRT_F32, POSITIVE_REALS);
    add_unary(s, OP_LOG, QRT_F32, POSITIVE_REALS);
    add_unary(s, OP_RECIPROCAL, QRT_F32, REALS);
    add_unary(s, OP_ABS, QRT_I64, INTEGERS);
    add_unary(s, OP_NEG, QRT_I64, INTEGERS);
    add_unary(s, OP_NOT, QRT_BOOL, TRUTHS);

    check_case *c = op_case(s, OP_GELU, "tanh");
    APPLY(c, OP_GELU, ATTRS(ATTR_TEXT("approximate", "tanh")),
          case_input(c, QRT_F32, TOKENS, wide));
    c = op_case(s, OP_CLIP, "either bound and both");
    value *x = tokens(c), *low = case_constant(c, QRT_F32, SCALAR, DRAW(-1, 0, 1));
    value *high = case_constant(c, QRT_F32, SCALAR, POSITIVE_REALS);
    APPLY(c, OP_CLIP, NULL, x, low, high);
    APPLY(c, OP_CLIP, NULL, x, low);
    APPLY(c, OP_CLIP, NULL, x, NULL, high);
}

static void add_cast_cases(suite *s)
{
    static const qrt_type pairs[][2] = {
        {QRT_I64, QRT_F32}, {QRT_I32, QRT_F32},  {QRT_I8, QRT_F32},   {QRT_BOOL, QRT_F32},
        {QRT_F16, QRT_F32}, {QRT_F32, QRT_F16},  {QRT_F32, QRT_I64},  {QRT_F32, QRT_I32},
        {QRT_I64, QRT_I32}, {QRT_I32, QRT_I64},  {QRT_F32, QRT_BOOL}, {QRT_I64, QRT_BOOL},
        {QRT_I64, QRT_U8},  {QRT_BOOL, QRT_I64},
    };
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        qrt_type from = pairs[i][0], to = pairs[i][1];
        check_case *c = add_case(s, EXACT, "Cast: %s to %s", type_name(from), type_name(to));
        filling f = type_is_float(from) ? DRAW(-4, 0.25, 33) : operand_filling(from, false);
        APPLY(c, OP_CAST, ATTRS(ATTR_INT("to", to)), case_input(c, from, TOKENS, f));
    }
}

/* One graph has the op in each way of broadcasting, with constants on either side. */
static void add_binary(suite *s, op_id op, qrt_type type)
{
    check_case *c = op_case(s, op, type_name(type));
    filling left = operand_filling(type, op == OP_POW), right = operand_filling(type, op == OP_DIV);
    value *x = case_input(c, type, TOKENS, left), *y = case_input(c, type, TOKENS, right);
    APPLY(c, op, NULL, x, y);
    APPLY(c, op, NULL, x, case_constant(c, type, SHAPE(WIDTH), right));
    APPLY(c, op, NULL, x, case_constant(c, type, SCALAR, right));
    APPLY(c, op, NULL, case_constant(c, type, SCALAR, left), y);
    APPLY(c, op, NULL, case_input(c, type, SHAPE(BATCH, LENGTH, 1), left), y);
    APPLY(c, op, NULL, case_input(c, type, SHAPE(BATCH, 1, 2, 1), left),
          case_input(c, type, SHAPE(LENGTH, 1, 3), right));
    if (op == OP_MIN || op == OP_MAX)
        APPLY(c, op, NULL, x, y, case_constant(c, type, SHAPE(WIDTH), right));
}

static void add_binary_cases(suite *s)
{
    static const op_id on_numbers[] = {OP_ADD,  OP_SUB,           OP_MUL,    OP_DIV,
                                       OP_MIN,  OP_MAX,           OP_EQUAL,  OP_GREATER_OR_EQUAL,
                                       OP_LESS, OP_LESS_OR_EQUAL, OP_GREATER};
    for (size_t i = 0; i < COUNT_OF(on_numbers); i++) {
        add_binary(s, on_numbers[i], QRT_F32);
        add_binary(s, on_numbers[i], QRT_I64);
    }
    add_binary(s, OP_ADD, QRT_I32);
    add_binary(s, OP_POW, QRT_F32);
    add_binary(s, OP_AND, QRT_BOOL);
    add_binary(s, OP_OR, QRT_BOOL);

    check_case *c = op_case(s, OP_POW, "squares of negative numbers");
    APPLY(c, OP_POW, NULL, tokens(c), case_constant(c, QRT_F32, SCALAR, DRAW(2, 0, 1)));
    c = op_case(s, OP_WHERE, "float32");
    value *x = tokens(c), *condition = case_input(c, QRT_BOOL, SHAPE(BATCH, LENGTH, 1), TRUTHS);
    APPLY(c, OP_WHERE, NULL, condition, x, tokens(c));
    APPLY(c, OP_WHERE, NULL, condition, case_constant(c, QRT_F32, SCALAR, REALS), x);
}

static void add_layout_cases(suite *s, qrt_type type)
{
    const char *name = type_name(type);
    filling f = operand_filling(type, false);
    check_case *c = op_case(s, OP_TRANSPOSE, name);
    value *x = case_input(c, type, SHAPE(BATCH, LENGTH, 3, 5), f);
    APPLY(c, OP_TRANSPOSE, ATTRS(ATTR_INTS("perm", ((int64_t[]){0, 2, 1, 3}), 4)), x);
    APPLY(c, OP_TRANSPOSE, ATTRS(ATTR_INTS("perm", ((int64_t[]){0, 2, 3, 1}), 4)), x);
    APPLY(c, OP_TRANSPOSE, NULL, x);

    c = op_case(s, OP_EXPAND, name);
    APPLY(c, OP_EXPAND, NULL, case_input(c, type, SHAPE(BATCH, 1, LENGTH), f), INTS(c, 2, 1, 3, 1));
    c = op_case(s, OP_TILE, name);
    APPLY(c, OP_TILE, NULL, case_input(c, type, TOKENS, f), INTS(c, 2, 1, 3));

    c = op_case(s, OP_PAD, arena_printf(s->arena, "%s, wrapping and cropping", name));
    APPLY(c, OP_PAD, ATTRS(ATTR_TEXT("mode", "wrap")),
          case_input(c, type, SHAPE(BATCH, 3, WIDTH), f), INTS(c, 0, 4, -2, 0, 1, 3));

    c = op_case(s, OP_CONCAT, name);
    x = case_input(c, type, TOKENS, f);
    APPLY(c, OP_CONCAT, ATTRS(ATTR_INT("axis", -1)), x,
          case_input(c, type, SHAPE(BATCH, LENGTH, 2), f), x);
    APPLY(c, OP_CONCAT, ATTRS(ATTR_INT("axis", 1)), case_input(c, type, SHAPE(BATCH, 1, WIDTH), f),
          x);

    c = op_case(s, OP_SPLIT, name);
    node *split =
        build_node(&c->builder, OP_SPLIT, ATTRS(ATTR_INT("axis", -1)),
                   VALUES(case_input(c, type, TOKENS, f), INTS(c, 1, WIDTH - 1)), NULL, 2);
    for (int i = 0; split && i < split->output_count; i++)
        case_output(c, split->outputs[i]);

    c = op_case(s, OP_SLICE, name);
    x = case_input(c, type, TOKENS, f);
    APPLY(c, OP_SLICE, NULL, x, INTS(c, 1, -5), INTS(c, INT64_MAX, -1), INTS(c, 1, 2));
    APPLY(c, OP_SLICE, NULL, x, INTS(c, -1), INTS(c, INT64_MIN), INTS(c, -1), INTS(c, -3));
}

static void add_gather_cases(suite *s, qrt_type index_type)
{
    const char *name = arena_printf(s->arena, "%s indices", type_name(index_type));
    const filling any_index = DRAW(-WIDTH, 1, 2 * WIDTH);
    check_case *c = op_case(s, OP_GATHER, name);
    APPLY(c, OP_GATHER, NULL, case_constant(c, QRT_F32, SHAPE(WIDTH, 7), REALS),
          case_input(c, index_type, SHAPE(BATCH, LENGTH), any_index));
    APPLY(c, OP_GATHER, ATTRS(ATTR_INT("axis", -1)), tokens(c),
          case_constant(c, index_type, SHAPE(2, 3), any_index));
    APPLY(c, OP_GATHER, ATTRS(ATTR_INT("axis", 1)),
          case_input(c, QRT_F32, SHAPE(BATCH, 3, LENGTH), REALS),
          case_constant(c, index_type, SCALAR, DRAW(-1, 0, 1)));

    c = op_case(s, OP_GATHER_ELEMENTS, name);
    value *x = tokens(c);
    APPLY(c, OP_GATHER_ELEMENTS, ATTRS(ATTR_INT("axis", 2)), x,
          case_input(c, index_type, SHAPE(BATCH, LENGTH, 3), any_index));
    c = op_case(s, OP_GATHER_ND, name);
    APPLY(c, OP_GATHER_ND, NULL, case_constant(c, QRT_F32, SHAPE(WIDTH, WIDTH, 3), REALS),
          case_input(c, index_type, SHAPE(BATCH, LENGTH, 2), any_index));

    /* Adding makes the order of updates to one place not matter. */
    const attribute adds = ATTR_TEXT("reduction", "add");
    c = op_case(s, OP_SCATTER_ELEMENTS, name);
    x = tokens(c);
    APPLY(c, OP_SCATTER_ELEMENTS, ATTRS(ATTR_INT("axis", 2), adds), x,
          case_input(c, index_type, TOKENS, any_index), x);
    c = op_case(s, OP_SCATTER_ND, name);
    x = case_input(c, QRT_F32, SHAPE(WIDTH, 3), REALS);
    value *rows = case_input(c, index_type, SHAPE(BATCH, LENGTH, 1), any_index);
    APPLY(c, OP_SCATTER_ND, ATTRS(adds), x, rows,
          case_input(c, QRT_F32, SHAPE(BATCH, LENGTH, 3), REALS));
}

static void add_generator_cases(suite *s)
{
    const attribute seven = {"value", ATTRIBUTE_TENSOR, 1,
                             &(tensor){QRT_F32, 0, {0}, (float[]){7}}};
    check_case *c = op_case(s, OP_CONSTANT_OF_SHAPE, "float32");
    value *x = tokens(c);
    APPLY(c, OP_CONSTANT_OF_SHAPE, ATTRS(seven), build_dims(&c->builder, x->shape, x->rank));
    c = op_case(s, OP_RANGE, "int64");
    value *limit = build_dim(&c->builder, tokens(c)->shape[1], QRT_I64);
    APPLY(c, OP_RANGE, NULL, graph_scalar(c->builder.graph, QRT_I64, -3), limit,
          graph_scalar(c->builder.graph, QRT_I64, 2));
}

static void add_reduction_cases(suite *s)
{
    static const op_id reductions[] = {OP_REDUCE_MEAN, OP_REDUCE_SUM,  OP_REDUCE_MAX,
                                       OP_REDUCE_MIN,  OP_REDUCE_PROD, OP_REDUCE_L2};
    const filling near_one = DRAW(-1.0625, 2, 2); /* so that long products stay in range */
    for (size_t i = 0; i < COUNT_OF(reductions); i++) {
        op_id op = reductions[i];
        check_case *c = op_case(s, op, "float32");
        value *x = case_input(c, QRT_F32, TOKENS, op == OP_REDUCE_PROD ? near_one : REALS);
        APPLY(c, op, NULL, x, INTS(c, -1));
        APPLY(c, op, ATTRS(ATTR_INT("keepdims", 0)), x, INTS(c, 1));
        APPLY(c, op, NULL, x, INTS(c, 0, 2));
    }
    check_case *c = op_case(s, OP_REDUCE_SUM, "int64");
    APPLY(c, OP_REDUCE_SUM, NULL, case_input(c, QRT_I64, TOKENS, INTEGERS));
    c = op_case(s, OP_ARG_MAX, "first and last of equals");
    value *x = tokens(c);
    APPLY(c, OP_ARG_MAX, ATTRS(ATTR_INT("axis", -1)), x);
    APPLY(c, OP_ARG_MAX, ATTRS(ATTR_INT("axis", -1), ATTR_INT("select_last_index", 1)), x);
    c = op_case(s, OP_ARG_MIN, "an inner axis");
    APPLY(c, OP_ARG_MIN, ATTRS(ATTR_INT("axis", 1)),
          case_input(c, QRT_F32, SHAPE(BATCH, WIDTH, LENGTH), REALS));
    c = op_case(s, OP_TOP_K, "the first of equals");
    node *top = build_node(&c->builder, OP_TOP_K, NULL, VALUES(tokens(c), INTS(c, 7)), NULL, 2);
    for (int i = 0; top && i < top->output_count; i++)
        case_output(c, top->outputs[i]);
    c = op_case(s, OP_CUM_SUM, "int64");
    x = case_input(c, QRT_I64, TOKENS, INTEGERS);
    APPLY(c, OP_CUM_SUM, NULL, x, INTS(c, 1));
    APPLY(c, OP_CUM_SUM, ATTRS(ATTR_INT("exclusive", 1), ATTR_INT("reverse", 1)), x, INTS(c, -1));
}

static void add_softmax_cases(suite *s, op_id op)
{
    check_case *c = op_case(s, op, "large scores");
    c->samples_independent = true;
    APPLY(c, op, NULL, case_input(c, QRT_F32, TOKENS, DRAW(-200, 0.5, 800)));
    c = op_case(s, op, "rows that vary in length");
    APPLY(c, op, NULL, case_input(c, QRT_F32, SHAPE(BATCH, 3, LENGTH), REALS));
    c = op_case(s, op, "an inner axis");
    APPLY(c, op, ATTRS(ATTR_INT("axis", 1)), tokens(c));
}

static check_case *add_norm(suite *s, const char *variant, filling f, case_shape scale_shape,
                            case_shape bias_shape, const attribute *attributes, int output_count)
{
    check_case *c = op_case(s, OP_LAYER_NORM, variant);
    c->samples_independent = true;
    value *x = case_input(c, QRT_F32, SHAPE(BATCH, LENGTH, 3, WIDTH), f);
    value *scale = case_constant(c, QRT_F32, scale_shape, REALS);
    value *bias = bias_shape.rank ? case_constant(c, QRT_F32, bias_shape, REALS) : NULL;
    node *norm = build_node(&c->builder, OP_LAYER_NORM, attributes, VALUES(x, scale, bias), NULL,
                            output_count);
    for (int i = 0; norm && i < output_count; i++)
        case_output(c, norm->outputs[i]);
    return c;
}

static void add_group_norm(suite *s, const char *variant, case_shape shape, int64_t axis)
{
    enum { CHANNELS = 18 };
    check_case *c = op_case(s, OP_GROUP_NORM, variant);
    shape.of[axis] = CHANNELS;
    value *x = case_input(c, QRT_F32, shape, REALS);
    value *scale = case_constant(c, QRT_F32, SHAPE(CHANNELS), REALS);
    value *bias = case_input(c, QRT_F32, SHAPE(CHANNELS), REALS);
    APPLY(c, OP_GROUP_NORM, ATTRS(ATTR_INT("axis", axis)), x, scale, bias);
    APPLY(c, OP_GROUP_NORM,
          ATTRS(ATTR_INT("axis", axis), ATTR_INT("num_groups", 3), ATTR_FLOAT("epsilon", 0.5F)), x,
          scale, bias);
}

static void add_norm_cases(suite *s)
{
    add_group_norm(s, "channels first", SHAPE(BATCH, 1, LENGTH, 5), 1);
    add_group_norm(s, "channels last", SHAPE(BATCH, LENGTH, 5, 1), 3);
    const case_shape row = SHAPE(WIDTH), plane = SHAPE(3, WIDTH), no_bias = SCALAR;
    add_norm(s, "plain", REALS, row, row, NULL, 1);
    add_norm(s, "no bias, large epsilon", REALS, row, no_bias, ATTRS(ATTR_FLOAT("epsilon", 0.5F)),
             1);
    add_norm(s, "two axes", REALS, plane, plane, ATTRS(ATTR_INT("axis", -2)), 1);
    add_norm(s, "a scale that broadcasts", REALS, SHAPE(1), plane, NULL, 1);
    add_norm(s, "mean and inverse deviation", REALS, row, row, NULL, 3);
    /* A variance computed as mean(x^2) - mean(x)^2 loses most of its digits here. */
    add_norm(s, "a large mean", DRAW(1000, 0.0625, 64), row, row, NULL, 1)->tolerance = 2e-3;
}

static void add_product_cases(suite *s)
{
    check_case *c = op_case(s, OP_MATMUL, "batches");
    value *x = case_input(c, QRT_F32, SHAPE(BATCH, 2, LENGTH, WIDTH), REALS);
    APPLY(c, OP_MATMUL, NULL, x, case_input(c, QRT_F32, SHAPE(BATCH, 2, WIDTH, LENGTH), REALS));
    c = op_case(s, OP_MATMUL, "broadcasting");
    x = case_input(c, QRT_F32, SHAPE(BATCH, 1, LENGTH, WIDTH), REALS);
    APPLY(c, OP_MATMUL, NULL, x, case_constant(c, QRT_F32, SHAPE(3, WIDTH, 5), REALS));
    APPLY(c, OP_MATMUL, NULL, x, case_input(c, QRT_F32, SHAPE(WIDTH, 5), REALS));
    c = op_case(s, OP_MATMUL, "a varying depth");
    x = case_input(c, QRT_F32, SHAPE(BATCH, 3, LENGTH), REALS);
    APPLY(c, OP_MATMUL, NULL, x, tokens(c));
    c = op_case(s, OP_MATMUL, "vectors");
    x = case_input(c, QRT_F32, SHAPE(WIDTH), REALS);
    APPLY(c, OP_MATMUL, NULL, tokens(c), x);
    APPLY(c, OP_MATMUL, NULL, x, case_input(c, QRT_F32, SHAPE(BATCH, WIDTH, LENGTH), REALS));
    c = op_case(s, OP_GEMM, "transposed and scaled");
    x = case_input(c, QRT_F32, SHAPE(WIDTH, LENGTH), REALS);
    value *y = case_input(c, QRT_F32, SHAPE(BATCH, WIDTH), REALS);
    APPLY(c, OP_GEMM,
          ATTRS(ATTR_INT("transA", 1), ATTR_INT("transB", 1), ATTR_FLOAT("alpha", 0.5F),
                ATTR_FLOAT("beta", -2)),
          x, y, case_input(c, QRT_F32, SHAPE(BATCH), REALS));
}

/* The scales are powers of two, and the inputs include ties and saturate. */
static void add_quantization_cases(suite *s, qrt_type type, const char *variant, case_shape scales)
{
    const filling powers = DRAW(0.25, 0.25, 2), zero_points = DRAW(1, 1, 9);
    const attribute *last_axis = ATTRS(ATTR_INT("axis", -1));
    check_case *c = add_case(s, EXACT, "QuantizeLinear: %s, %s", type_name(type), variant);
    APPLY(c, OP_QUANTIZE, last_axis, case_input(c, QRT_F32, TOKENS, DRAW(-150, 0.125, 2400)),
          case_constant(c, QRT_F32, scales, powers), case_constant(c, type, scales, zero_points));
    c = add_case(s, EXACT, "DequantizeLinear: %s, %s", type_name(type), variant);
    APPLY(c, OP_DEQUANTIZE, last_axis,
          case_input(c, type, TOKENS, DRAW(type == QRT_I8 ? INT8_MIN : 0, 1, 256)),
          case_constant(c, QRT_F32, scales, powers), case_constant(c, type, scales, zero_points));
}

/* Buffers that are shared, read twice, or both read and returned. */
static void add_plumbing_case(suite *s)
{
    check_case *c = add_case(s, FP32_TOLERANCE, "Chain: views and shared operands");
    builder *b = &c->builder;
    value *x = tokens(c), *square = BUILD(b, OP_MUL, x, x), *sum = BUILD(b, OP_ADD, square, x);
    const dim *flat[] = {dim_mul(c->batch, c->length), x->shape[2]};
    value *soft = BUILD(b, OP_SOFTMAX, build_reshape(b, sum, flat, COUNT_OF(flat)));
    case_output(c, sum);
    APPLY(c, OP_SUB, NULL, build_reshape(b, soft, x->shape, x->rank), square);
}

void add_onnx_cases(suite *s)
{
    add_unary_cases(s);
    add_cast_cases(s);
    add_binary_cases(s);
    add_layout_cases(s, QRT_F32);
    add_layout_cases(s, QRT_I64);
    add_layout_cases(s, QRT_BOOL);
    add_gather_cases(s, QRT_I64);
    add_gather_cases(s, QRT_I32);
    add_generator_cases(s);
    add_reduction_cases(s);
    add_softmax_cases(s, OP_SOFTMAX);
    add_softmax_cases(s, OP_LOG_SOFTMAX);
    add_norm_cases(s);
    add_product_cases(s);
    add_quantization_cases(s, QRT_U8, "per tensor", SCALAR);
    add_quantization_cases(s, QRT_I8, "per axis", SHAPE(WIDTH));
    add_plumbing_case(s);
}
