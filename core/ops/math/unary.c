/* Ops that map each element of one tensor. */
#include "core/ops/elements.h"
#include "core/ops/kernel.h"
#include "core/ops/math/activation.h"
#include "core/ops/rule.h"

static double negate(double x)
{
    return -x;
}

static double reciprocal(double x)
{
    return 1 / x;
}

static double is_nan(double x)
{
    return isnan(x) != 0;
}

static double sign(double x)
{
    return x > 0 ? 1 : x < 0 ? -1 : x;
}

static double softplus(double x)
{
    return relu(x) + log1p(exp(-fabs(x)));
}

static int64_t sign_integer(int64_t x)
{
    return (x > 0) - (x < 0);
}

static int64_t negate_integer(int64_t x)
{
    return wrapping_sub(0, x);
}

static int64_t abs_integer(int64_t x)
{
    return x < 0 ? negate_integer(x) : x;
}

static int64_t relu_integer(int64_t x)
{
    return greatest_int(x, 0);
}

static int64_t invert(int64_t x)
{
    return !x;
}

typedef struct unary {
    unsigned types;
    double (*real)(double x);
    int64_t (*integer)(int64_t x);
} unary;

/* For the ops that have attributes, and so kernels of their own. */
static const unary any_float = {FLOAT_TYPES};

static const dim *unary_element(const node *n, const dim *const *operands)
{
    const dim *x = operands[0];
    if (x->kind == DIM_CONSTANT)
        return dim_constant(x->table, op_row_of(n->op)->unary->integer(x->value));
    const dim *zero = dim_constant(x->table, 0);
    const dim *negated = dim_sub(zero, x);
    if (n->op == OP_NEG)
        return negated;
    if (n->op == OP_SIGN)
        return NULL;
    return dim_max(x, n->op == OP_ABS ? negated : zero);
}

static qrt_status infer_unary(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0];
    TRY(require_type(x, op_row_of(n->op)->unary->types, error));
    TRY(broadcast_inputs(n, n->op == OP_IS_NAN ? QRT_BOOL : x->type, error));
    combine_elements(g, n, unary_element);
    return QRT_OK;
}

static void map_reals(const kernel_call *call, double (*function)(double x))
{
    int64_t count = tensor_count(call->outputs);
    for (int64_t i = 0; i < count; i++)
        set_real(call->outputs, i, function(real_at(call->inputs, i)));
}

static qrt_status run_unary(const kernel_call *call)
{
    const unary *u = op_row_of(call->node->op)->unary;
    if (type_is_float(call->inputs->type)) {
        map_reals(call, u->real);
        return QRT_OK;
    }
    int64_t count = tensor_count(call->outputs);
    for (int64_t i = 0; i < count; i++)
        set_integer(call->outputs, i, u->integer(integer_at(call->inputs, i)));
    return QRT_OK;
}

#define UNARY_ROW(name, ...)                                                                       \
    {                                                                                              \
        name, TRAIT_ELEMENTWISE, 1, 1, 1, NULL, infer_unary, run_unary,                            \
            .unary = &(const unary){__VA_ARGS__},                                                  \
    }

const op_row op_abs = UNARY_ROW("Abs", NUMBER_TYPES, fabs, abs_integer);
const op_row op_neg = UNARY_ROW("Neg", NUMBER_TYPES, negate, negate_integer);
const op_row op_relu = UNARY_ROW("Relu", NUMBER_TYPES, relu, relu_integer);
const op_row op_sqrt = UNARY_ROW("Sqrt", FLOAT_TYPES, sqrt);
const op_row op_reciprocal = UNARY_ROW("Reciprocal", FLOAT_TYPES, reciprocal);
const op_row op_exp = UNARY_ROW("Exp", FLOAT_TYPES, exp);
const op_row op_log = UNARY_ROW("Log", FLOAT_TYPES, log);
const op_row op_erf = UNARY_ROW("Erf", FLOAT_TYPES, erf);
const op_row op_tanh = UNARY_ROW("Tanh", FLOAT_TYPES, tanh);
const op_row op_sigmoid = UNARY_ROW("Sigmoid", FLOAT_TYPES, sigmoid);
const op_row op_is_nan = UNARY_ROW("IsNaN", FLOAT_TYPES, is_nan);
const op_row op_not = UNARY_ROW("Not", TYPE_SET(QRT_BOOL), NULL, invert);
const op_row op_sign = UNARY_ROW("Sign", NUMBER_TYPES, sign, sign_integer);
const op_row op_floor = UNARY_ROW("Floor", FLOAT_TYPES, floor);
const op_row op_ceil = UNARY_ROW("Ceil", FLOAT_TYPES, ceil);
const op_row op_round = UNARY_ROW("Round", FLOAT_TYPES, rint);
const op_row op_softplus = UNARY_ROW("Softplus", FLOAT_TYPES, softplus);
const op_row op_hard_swish = UNARY_ROW("HardSwish", FLOAT_TYPES, hard_swish);
const op_row op_sin = UNARY_ROW("Sin", FLOAT_TYPES, sin);
const op_row op_cos = UNARY_ROW("Cos", FLOAT_TYPES, cos);
const op_row op_tan = UNARY_ROW("Tan", FLOAT_TYPES, tan);
const op_row op_asin = UNARY_ROW("Asin", FLOAT_TYPES, asin);
const op_row op_acos = UNARY_ROW("Acos", FLOAT_TYPES, acos);
const op_row op_atan = UNARY_ROW("Atan", FLOAT_TYPES, atan);
const op_row op_sinh = UNARY_ROW("Sinh", FLOAT_TYPES, sinh);
const op_row op_cosh = UNARY_ROW("Cosh", FLOAT_TYPES, cosh);
const op_row op_asinh = UNARY_ROW("Asinh", FLOAT_TYPES, asinh);
const op_row op_acosh = UNARY_ROW("Acosh", FLOAT_TYPES, acosh);
const op_row op_atanh = UNARY_ROW("Atanh", FLOAT_TYPES, atanh);

/* ---- HardSigmoid ---- */

static qrt_status run_hard_sigmoid(const kernel_call *call)
{
    double slope = node_float(call->node, "alpha", 0.2F);
    double offset = node_float(call->node, "beta", 0.5F);
    int64_t count = tensor_count(call->outputs);
    for (int64_t i = 0; i < count; i++)
        set_real(call->outputs, i, hard_sigmoid(real_at(call->inputs, i), slope, offset));
    return QRT_OK;
}

const op_row op_hard_sigmoid = {
    "HardSigmoid",    TRAIT_ELEMENTWISE,   1, 1, 1, "alpha beta", infer_unary,
    run_hard_sigmoid, .unary = &any_float,
};

/* ---- Gelu ---- */

static qrt_status infer_gelu(graph *g, node *n, qrt_error *error)
{
    const char *approximate = node_text(n, "approximate", "none");
    if (strcmp(approximate, "none") != 0 && strcmp(approximate, "tanh") != 0)
        return FAIL(error, QRT_INVALID, "approximate is \"%s\", not \"none\" or \"tanh\"",
                    approximate);
    return infer_unary(g, n, error);
}

static qrt_status run_gelu(const kernel_call *call)
{
    bool exact = strcmp(node_text(call->node, "approximate", "none"), "none") == 0;
    map_reals(call, exact ? gelu : gelu_tanh);
    return QRT_OK;
}

const op_row op_gelu = {
    "Gelu", TRAIT_ELEMENTWISE, 1, 1, 1, "approximate", infer_gelu, run_gelu, .unary = &any_float,
};

/* ---- Cast ---- */

static qrt_status infer_cast(graph *g, node *n, qrt_error *error)
{
    qrt_type to;
    TRY(read_type(n, "to", 0, &to, error));
    TRY(broadcast_inputs(n, to, error));
    carry_elements(g, n->inputs[0], n->outputs[0]);
    return QRT_OK;
}

static qrt_status run_cast(const kernel_call *call)
{
    const tensor *x = call->inputs, *y = call->outputs;
    int64_t count = tensor_count(y);
    if (x->type == y->type)
        copy_elements(y, 0, x, 0, count);
    else if (type_is_float(x->type) || type_is_float(y->type))
        for (int64_t i = 0; i < count; i++)
            set_real(y, i, real_at(x, i));
    else
        for (int64_t i = 0; i < count; i++)
            set_integer(y, i, integer_at(x, i));
    return QRT_OK;
}

/* `saturate` and `round_mode` concern only 8-bit floats, which are refused. */
const op_row op_cast = {
    "Cast", TRAIT_ELEMENTWISE, 1, 1, 1, "to saturate round_mode", infer_cast, run_cast,
};

/* ---- Clip ---- */

static qrt_status infer_clip(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0];
    TRY(require_type(x, NUMBER_TYPES, error));
    for (int slot = 1; slot < n->input_count; slot++) {
        const value *bound = n->inputs[slot];
        TRY(require_same_type(bound, x, error));
        if (bound && !dim_is(value_count(g, bound), 1))
            return FAIL(error, QRT_INVALID, "bound \"%s\" is not a scalar", bound->name);
    }
    dim_shape shape = shape_of(x);
    set_output(n, 0, x->type, &shape);
    return QRT_OK;
}

static qrt_status run_clip(const kernel_call *call)
{
    const tensor *x = call->inputs, *y = call->outputs;
    const tensor *min = optional_input(call, 1), *max = optional_input(call, 2);
    int64_t count = tensor_count(y);
    if (type_is_float(x->type)) {
        double low = min ? real_at(min, 0) : -INFINITY;
        double high = max ? real_at(max, 0) : INFINITY;
        for (int64_t i = 0; i < count; i++)
            set_real(y, i, smaller_real(larger_real(real_at(x, i), low), high));
    } else {
        int64_t low = min ? integer_at(min, 0) : INT64_MIN;
        int64_t high = max ? integer_at(max, 0) : INT64_MAX;
        for (int64_t i = 0; i < count; i++)
            set_integer(y, i, least_int(greatest_int(integer_at(x, i), low), high));
    }
    return QRT_OK;
}

const op_row op_clip = {"Clip", TRAIT_ELEMENTWISE, 1, 3, 1, NULL, infer_clip, run_clip};
