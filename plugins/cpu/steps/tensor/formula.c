#include "steps/tensor/formula.h"

#include "steps/steps.h"
#include "steps/tensor/elements.h"

#include <math.h>
#include <strings.h>

const char *claim_floats(const qrt_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->type != QRT_F32)
            return "no kernel for an input that is not FP32";
    return NULL;
}

bool find_unary(const char *name, unary_op *op)
{
    static const char *const names[] = {
        [UNARY_NONE] = "none",       [UNARY_RELU] = "relu",
        [UNARY_GELU] = "gelu",       [UNARY_GELU_TANH] = "gelu_tanh",
        [UNARY_TANH] = "tanh",       [UNARY_SILU] = "silu",
        [UNARY_SIGMOID] = "sigmoid", [UNARY_ERF] = "erf",
        [UNARY_SQRT] = "sqrt",       [UNARY_HARD_SWISH] = "hardswish",
        [UNARY_ABS] = "abs",         [UNARY_RECIPROCAL] = "reciprocal",
        [UNARY_EXP] = "exp",         [UNARY_SOFTPLUS] = "softplus"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcasecmp(name, names[i]) == 0) {
            *op = (unary_op)i;
            return true;
        }
    }
    return false;
}

static const char *read_scaling(const qrt_node *node, affine *r)
{
    const bool quantizes = is_op(node, "QuantizeLinear");
    const qrt_operand *x = node->inputs[0], *y = node->outputs[0];
    const qrt_operand *integers = quantizes ? y : x, *reals = quantizes ? x : y;
    float scale = 1, zero_point = 0;
    if (!is_byte(integers) || reals->type != QRT_F32 || x->constant)
        return "only non-constant tensors are converted, between FP32 and int8 or uint8";
    if (!read_scalar(node, 1, &scale) || !read_scalar(node, 2, &zero_point) || !isnormal(scale))
        return "there must be one constant scale";
    const float low = integers->type == QRT_U8 ? 0 : INT8_MIN;
    *r = quantizes ? (affine){0, 1 / scale, zero_point, low, low + QUANTIZED_MAX, true}
                   : (affine){-zero_point, scale, 0, -INFINITY, INFINITY, false};
    return NULL;
}

/* False unless the node is in FP32 and any bounds are constants. */
static bool read_affine(const qrt_node *node, affine *r)
{
    *r = (affine){.slope = is_op(node, "Neg") ? -1 : 1,
                  .shift = -0.0F, /* adding -0, unlike 0, keeps the sign of a zero */
                  .offset = -0.0F,
                  .low = -INFINITY,
                  .high = INFINITY,
                  .rounds = is_op(node, "Round")};
    if (is_op(node, "HardSigmoid"))
        *r = (affine){.slope = qrt_node_float(node, "alpha", 0.2F),
                      .offset = qrt_node_float(node, "beta", 0.5F),
                      .high = 1};
    return node->inputs[0]->type == QRT_F32 && read_scalar(node, 1, &r->low) &&
           read_scalar(node, 2, &r->high);
}

static bool find_binary(const qrt_node *node, binary_op *op)
{
    static const struct {
        const char *name;
        binary_op op;
    } ops[] = {{"Add", BINARY_ADD},         {"Sub", BINARY_SUB},
               {"Mul", BINARY_MUL},         {"Div", BINARY_DIV},
               {"Min", BINARY_MIN},         {"Max", BINARY_MAX},
               {"And", BINARY_MIN},         {"Or", BINARY_MAX},
               {"PRelu", BINARY_PRELU},     {"Pow", BINARY_POW},
               {"Mod", BINARY_MOD},         {"Equal", BINARY_EQUAL},
               {"Less", BINARY_LESS},       {"LessOrEqual", BINARY_LESS_OR_EQUAL},
               {"Greater", BINARY_GREATER}, {"GreaterOrEqual", BINARY_GREATER_OR_EQUAL}};
    for (size_t i = 0; i < sizeof ops / sizeof *ops; i++) {
        if (is_op(node, ops[i].name)) {
            *op = qrt_node_int(node, "fmod", 0) ? BINARY_FMOD : ops[i].op;
            return true;
        }
    }
    return false;
}

static const char *read_binary(const qrt_node *node, formula *f)
{
    if (node->input_count != 2)
        return "there must be two inputs";
    const qrt_operand *a = node->inputs[0], *b = node->inputs[1];
    float exponent = 0;
    if (f->binary == BINARY_POW && a->type == QRT_F32 && read_scalar(node, 1, &exponent) &&
        (exponent == 2 || exponent == 3)) {
        f->kind = FORMULA_UNARY;
        f->unary = exponent == 2 ? UNARY_SQUARE : UNARY_CUBE;
        return NULL;
    }
    f->kind = is_index_type(a) ? FORMULA_INTEGER_BINARY : FORMULA_BINARY;
    f->source_count = 2;
    if (is_byte(node->outputs[0]) || is_index_type(a) != is_index_type(b))
        return "no kernel for arithmetic on these types";
    return NULL;
}

static bool find_function(const qrt_node *node, formula *f)
{
    static const struct {
        const char *name;
        unary_op op;
        float (*libm)(float x);
    } functions[] = {
        {"Log", UNARY_LOG, NULL},      {"Sin", UNARY_SIN, NULL},     {"Cos", UNARY_COS, NULL},
        {"Tan", UNARY_TAN, NULL},      {"Atan", UNARY_ATAN, NULL},   {"Floor", UNARY_FLOOR, NULL},
        {"Ceil", UNARY_CEIL, NULL},    {"Sign", UNARY_SIGN, NULL},   {"IsNaN", UNARY_IS_NAN, NULL},
        {"Not", UNARY_IS_ZERO, NULL},  {"Asin", UNARY_NONE, asinf},  {"Acos", UNARY_NONE, acosf},
        {"Sinh", UNARY_NONE, sinhf},   {"Cosh", UNARY_NONE, coshf},  {"Asinh", UNARY_NONE, asinhf},
        {"Acosh", UNARY_NONE, acoshf}, {"Atanh", UNARY_NONE, atanhf}};
    f->kind = FORMULA_UNARY;
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        if (is_op(node, functions[i].name)) {
            f->unary = functions[i].op;
            f->libm = functions[i].libm;
            f->kind = f->libm ? FORMULA_LIBM : FORMULA_UNARY;
            return true;
        }
    }
    const bool approximate = strcmp(qrt_node_text(node, "approximate", "none"), "tanh") == 0;
    return find_unary(approximate ? "gelu_tanh" : node->op, &f->unary);
}

static const char *read_any_type(const qrt_node *node, formula *f)
{
    const bool integers = is_index_type(node->outputs[0]);
    const bool may_be_affine = is_op(node, "Clip") || is_op(node, "HardSigmoid") ||
                               is_op(node, "Neg") || is_op(node, "Round");
    if (may_be_affine && read_affine(node, &f->affine))
        return NULL;
    if (is_op(node, "Cast")) {
        f->kind = f->from == QRT_F32 && f->to == QRT_BOOL ? FORMULA_UNARY : FORMULA_CAST;
        f->unary = UNARY_IS_NOT_ZERO;
    } else if (is_op(node, "Clip")) {
        f->kind = FORMULA_CLIP;
        f->source_count = node->input_count;
    } else if (is_op(node, "Where")) {
        f->kind = integers ? FORMULA_INTEGER_SELECT : FORMULA_TERNARY;
        f->ternary = TERNARY_SELECT;
        f->source_count = MAX_SOURCES;
    } else if (find_binary(node, &f->binary)) {
        return read_binary(node, f);
    } else if (is_byte(node->outputs[0]) || !(find_function(node, f) || is_op(node, "Neg"))) {
        return "no kernel for this op";
    } else if (integers) {
        f->kind = FORMULA_INTEGER_UNARY;
    }
    return NULL;
}

const char *read_formula(const qrt_node *node, formula *f)
{
    if (!qrt_node_input(node, 0) || !node->outputs[0])
        return "no kernel for this op";
    *f = (formula){FORMULA_AFFINE, .source_count = 1, .from = node->inputs[0]->type,
                   .to = node->outputs[0]->type};
    if (is_op(node, "QuantizeLinear") || is_op(node, "DequantizeLinear"))
        return read_scaling(node, &f->affine);
    const char *refusal = read_any_type(node, f);
    const qrt_type other = f->from == QRT_F32 ? f->to : f->to == QRT_F32 ? f->from : QRT_F32;
    if (f->kind == FORMULA_CAST && (other == QRT_F16 || other == QRT_F64))
        return NULL;
    bool fits = fits_register(node->outputs[0]);
    for (size_t i = 0; i < node->input_count; i++)
        fits = fits &&
               (!node->inputs[i] || (fits_register(node->inputs[i]) && !node->inputs[i]->quant));
    return refusal || fits ? refusal : "no kernel for this op on these types";
}

const char *claim_elementwise(const qrt_node *node)
{
    return read_formula(node, &(formula){0});
}

/* ---- Running ---- */

static void clip(const formula *f, const worker *w, const void *const x[MAX_SOURCES], size_t count,
                 void *y)
{
    if (f->to != QRT_I64 && f->to != QRT_I32) {
        w->kernels->binary(BINARY_MAX, x[0], 1, x[1] ? x[1] : &(float){-INFINITY}, 0, count, y);
        w->kernels->binary(BINARY_MIN, y, 1, x[2] ? x[2] : &(float){INFINITY}, 0, count, y);
        return;
    }
    integer_binary(BINARY_MAX, x[0], 1, x[1] ? x[1] : &(int64_t){INT64_MIN}, 0, count, y);
    integer_binary(BINARY_MIN, y, 1, x[2] ? x[2] : &(int64_t){INT64_MAX}, 0, count, y);
}

void apply_vector_formula(const formula *f, const kernel_set *kernels,
                          const void *const x[MAX_SOURCES], const size_t strides[MAX_SOURCES],
                          size_t count, void *y)
{
    if (f->kind == FORMULA_UNARY)
        kernels->unary(f->unary, x[0], count, y);
    else if (f->kind == FORMULA_BINARY)
        kernels->binary(f->binary, x[0], strides[0], x[1], strides[1], count, y);
    else
        kernels->affine(&f->affine, x[0], count, y);
}

void apply_formula(const formula *f, worker *w, const void *const x[MAX_SOURCES],
                   const size_t strides[MAX_SOURCES], size_t count, void *y)
{
    const kernel_set *kernels = w->kernels;
    switch (f->kind) {
    case FORMULA_UNARY:
    case FORMULA_BINARY:
    case FORMULA_AFFINE:
        apply_vector_formula(f, kernels, x, strides, count, y);
        break;
    case FORMULA_TERNARY:
        kernels->tensors->ternary(f->ternary, (const float *[]){x[0], x[1], x[2]}, strides, count,
                                  y);
        break;
    case FORMULA_LIBM:
        for (size_t i = 0; i < count; i++)
            ((float *)y)[i] = f->libm(((const float *)x[0])[i]);
        break;
    case FORMULA_INTEGER_UNARY:
        integer_unary(f->unary, x[0], count, y);
        break;
    case FORMULA_INTEGER_BINARY:
        if (!integer_binary(f->binary, x[0], strides[0], x[1], strides[1], count, y))
            w->problem = "integer division by zero";
        break;
    case FORMULA_INTEGER_SELECT:
        select_integers(x, strides, count, y);
        break;
    case FORMULA_CLIP:
        clip(f, w, x, count, y);
        break;
    case FORMULA_CAST:
        cast_register(f->from, f->to, x[0], count, y);
    }
    if (f->to == QRT_I32)
        wrap_to_int32(y, count);
}
