#include "steps/tensor/formula.h"

#include "steps/steps.h"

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

static bool is(const qrt_node *node, const char *op)
{
    return strcmp(node->op, op) == 0;
}

static const char *read_scaling(const qrt_node *node, affine *r)
{
    const bool quantizes = is(node, "QuantizeLinear");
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

static const char *read_affine(const qrt_node *node, affine *r)
{
    *r = (affine){.slope = is(node, "Neg") ? -1 : 1,
                  .shift = -0.0F, /* adding -0, unlike 0, keeps the sign of a zero */
                  .offset = -0.0F,
                  .low = -INFINITY,
                  .high = INFINITY,
                  .rounds = is(node, "Round")};
    if (is(node, "HardSigmoid"))
        *r = (affine){.slope = qrt_node_float(node, "alpha", 0.2F),
                      .offset = qrt_node_float(node, "beta", 0.5F),
                      .high = 1};
    if (!read_scalar(node, 1, &r->low) || !read_scalar(node, 2, &r->high))
        return "the bounds must be constants";
    return claim_floats(node);
}

const char *read_formula(const qrt_node *node, formula *f)
{
    static const char *const binaries[] = {
        [BINARY_ADD] = "Add", [BINARY_SUB] = "Sub", [BINARY_MUL] = "Mul",    [BINARY_DIV] = "Div",
        [BINARY_MIN] = "Min", [BINARY_MAX] = "Max", [BINARY_PRELU] = "PRelu"};
    *f = (formula){.kind = FORMULA_AFFINE};
    if (is(node, "QuantizeLinear") || is(node, "DequantizeLinear"))
        return read_scaling(node, &f->affine);
    if (is(node, "Clip") || is(node, "HardSigmoid") || is(node, "Neg") || is(node, "Round"))
        return read_affine(node, &f->affine);
    for (size_t i = 0; i < sizeof binaries / sizeof *binaries; i++) {
        if (is(node, binaries[i])) {
            *f = (formula){.kind = FORMULA_BINARY, .binary = (binary_op)i};
            return node->input_count == 2 ? claim_floats(node) : "there must be two inputs";
        }
    }
    f->kind = FORMULA_UNARY;
    const bool approximate = strcmp(qrt_node_text(node, "approximate", "none"), "tanh") == 0;
    return find_unary(approximate ? "gelu_tanh" : node->op, &f->unary) ? claim_floats(node)
                                                                       : "no kernel for this op";
}

const char *claim_elementwise(const qrt_node *node)
{
    return read_formula(node, &(formula){0});
}
