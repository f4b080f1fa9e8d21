/* Arithmetic, comparisons and logic on tensors that broadcast. */
#include "core/ops/elements.h"
#include "core/ops/kernel.h"
#include "core/ops/rule.h"

#include <math.h>

/* ---- One element ---- */

/* Mod's result has the sign of the divisor, or of the dividend if the attribute `fmod` is set. */
static bool follows_divisor(const node *mod)
{
    return !node_int(mod, "fmod", 0);
}

static double real_remainder(const node *mod, double a, double b)
{
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) && follows_divisor(mod) ? rest + b : rest;
}

static int64_t integer_remainder(const node *mod, int64_t a, int64_t b)
{
    int64_t rest = b == -1 ? 0 : a % b;
    return rest != 0 && (rest < 0) != (b < 0) && follows_divisor(mod) ? rest + b : rest;
}

double binary_real(const node *n, double a, double b)
{
    switch (n->op) {
    case OP_MOD:
        return real_remainder(n, a, b);
    case OP_PRELU:
        return a < 0 ? a * b : a;
    case OP_ADD:
        return a + b;
    case OP_SUB:
        return a - b;
    case OP_MUL:
        return a * b;
    case OP_DIV:
        return a / b;
    case OP_POW:
        return b == 2 ? a * a : pow(a, b);
    case OP_MIN:
        return smaller_real(a, b);
    case OP_MAX:
        return larger_real(a, b);
    case OP_LESS:
        return a < b;
    case OP_LESS_OR_EQUAL:
        return a <= b;
    case OP_GREATER:
        return a > b;
    case OP_GREATER_OR_EQUAL:
        return a >= b;
    default:
        return a == b;
    }
}

static int64_t integer_power(int64_t base, int64_t exponent)
{
    /* The result is a fraction, which truncates to 0, unless the base is 1 or -1. */
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    int64_t result = 1;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1) {
        if (bits & 1)
            result = wrapping_mul(result, base);
        base = wrapping_mul(base, base);
    }
    return result;
}

/* For uint64 operands of which at least one would be negative as int64. */
static int64_t apply_unsigned(const node *n, uint64_t a, uint64_t b)
{
    switch (n->op) {
    case OP_MOD:
        return (int64_t)(a % b);
    case OP_DIV:
        return (int64_t)(a / b);
    case OP_PRELU:
        return (int64_t)a;
    case OP_MIN:
        return (int64_t)(a < b ? a : b);
    case OP_MAX:
        return (int64_t)(a > b ? a : b);
    default:
        return binary_real(n, (a > b) - (a < b), 0) != 0;
    }
}

/* The caller has checked that a divisor is not 0. */
static int64_t apply_integer(const node *n, int64_t a, int64_t b)
{
    const bool wraps = n->op == OP_ADD || n->op == OP_SUB || n->op == OP_MUL || n->op == OP_POW;
    if ((a < 0 || b < 0) && n->inputs[0]->type == QRT_U64 && !wraps)
        return apply_unsigned(n, (uint64_t)a, (uint64_t)b);
    switch (n->op) {
    case OP_MOD:
        return integer_remainder(n, a, b);
    case OP_PRELU:
        return a < 0 ? wrapping_mul(a, b) : a;
    case OP_ADD:
        return wrapping_add(a, b);
    case OP_SUB:
        return wrapping_sub(a, b);
    case OP_MUL:
        return wrapping_mul(a, b);
    case OP_DIV:
        return b == -1 ? wrapping_sub(0, a) : a / b;
    case OP_POW:
        return integer_power(a, b);
    case OP_MIN:
    case OP_AND:
        return least_int(a, b);
    case OP_MAX:
    case OP_OR:
        return greatest_int(a, b);
    default:
        return binary_real(n, (a > b) - (a < b), 0) != 0;
    }
}

static bool divides(const node *n)
{
    return n->op == OP_DIV || n->op == OP_MOD;
}

static const dim *remainder_of_dims(const node *mod, const dim *a, const dim *b)
{
    const dim *quotient =
        follows_divisor(mod) && b->low >= 0 ? dim_div(a, b) : truncated_quotient(a, b);
    return quotient ? dim_sub(a, dim_mul(quotient, b)) : NULL;
}

static const dim *apply_dims(const node *n, const dim *a, const dim *b)
{
    if (divides(n) && dim_is(b, 0))
        return NULL;
    if (a->kind == DIM_CONSTANT && b->kind == DIM_CONSTANT)
        return dim_constant(a->table, apply_integer(n, a->value, b->value));
    const dim *one = dim_constant(a->table, 1);
    switch (n->op) {
    case OP_MOD:
        return remainder_of_dims(n, a, b);
    case OP_ADD:
        return dim_add(a, b);
    case OP_SUB:
        return dim_sub(a, b);
    case OP_MUL:
        return dim_mul(a, b);
    case OP_DIV:
        return truncated_quotient(a, b);
    case OP_POW:
        return dim_is(b, 2) ? dim_mul(a, a) : NULL;
    case OP_MIN:
        return dim_min(a, b);
    case OP_MAX:
        return dim_max(a, b);
    case OP_EQUAL:
        return decide_zero(dim_sub(a, b));
    case OP_LESS:
        return decide_positive(dim_sub(b, a));
    case OP_LESS_OR_EQUAL:
        return decide_positive(dim_add(dim_sub(b, a), one));
    case OP_GREATER:
        return decide_positive(dim_sub(a, b));
    case OP_GREATER_OR_EQUAL:
        return decide_positive(dim_add(dim_sub(a, b), one));
    default:
        return NULL;
    }
}

static const dim *binary_element(const node *n, const dim *const *operands)
{
    const dim *result = operands[0];
    for (int i = 1; result && i < n->input_count; i++)
        result = apply_dims(n, result, operands[i]);
    return result;
}

/* ---- Shape rules ---- */

static qrt_status infer_binary(graph *g, node *n, unsigned types, qrt_type result, qrt_error *error)
{
    for (int i = 0; i < n->input_count; i++) {
        TRY(require_type(n->inputs[i], types, error));
        if (n->op != OP_POW)
            TRY(require_same_type(n->inputs[i], n->inputs[0], error));
    }
    TRY(broadcast_inputs(n, result, error));
    if (n->inputs[0]->type != QRT_U64) /* a dim is signed */
        combine_elements(g, n, binary_element);
    return QRT_OK;
}

static qrt_status infer_arithmetic(graph *g, node *n, qrt_error *error)
{
    return infer_binary(g, n, NUMBER_TYPES | TYPE_SET(QRT_U64), n->inputs[0]->type, error);
}

static qrt_status infer_comparison(graph *g, node *n, qrt_error *error)
{
    return infer_binary(g, n, NUMBER_TYPES | TYPE_SET(QRT_U64) | TYPE_SET(QRT_BOOL), QRT_BOOL,
                        error);
}

static qrt_status infer_logic(graph *g, node *n, qrt_error *error)
{
    return infer_binary(g, n, TYPE_SET(QRT_BOOL), QRT_BOOL, error);
}

/* ---- Kernels ---- */

static void apply_to_reals(const node *n, const tensor *a, const tensor *b, const tensor *y)
{
    walk w = broadcast_walk(y, a, b, NULL);
    while (walk_next(&w))
        for (int64_t i = 0; i < w.length; i++)
            set_real(y, w.position + i,
                     binary_real(n, real_at(a, walk_at(&w, 0, i)), real_at(b, walk_at(&w, 1, i))));
}

static qrt_status apply_to_integers(const node *n, const tensor *a, const tensor *b,
                                    const tensor *y, qrt_error *error)
{
    walk w = broadcast_walk(y, a, b, NULL);
    while (walk_next(&w))
        for (int64_t i = 0; i < w.length; i++) {
            int64_t left = integer_at(a, walk_at(&w, 0, i));
            int64_t right = integer_at(b, walk_at(&w, 1, i));
            if (divides(n) && right == 0)
                return FAIL(error, QRT_INVALID, "integer division by zero");
            set_integer(y, w.position + i, apply_integer(n, left, right));
        }
    return QRT_OK;
}

static qrt_status run_binary(const kernel_call *call)
{
    const tensor *a = &call->inputs[0], *y = call->outputs;
    if (call->node->input_count == 1)
        copy_elements(y, 0, a, 0, tensor_count(y));
    for (int i = 1; i < call->node->input_count; i++) {
        const tensor *b = &call->inputs[i];
        if (type_is_float(a->type) || type_is_float(b->type))
            apply_to_reals(call->node, a, b, y);
        else
            TRY(apply_to_integers(call->node, a, b, y, call->error));
        a = y;
    }
    return QRT_OK;
}

#define BINARY_ROW(name, rule)                                                                     \
    {                                                                                              \
        name, TRAIT_ELEMENTWISE, 2, 2, 1, NULL, rule, run_binary                                   \
    }
#define VARIADIC_ROW(name)                                                                         \
    {                                                                                              \
        name, TRAIT_ELEMENTWISE, 1, ANY_NUMBER, 1, NULL, infer_arithmetic, run_binary              \
    }

const op_row op_add = BINARY_ROW("Add", infer_arithmetic);
const op_row op_sub = BINARY_ROW("Sub", infer_arithmetic);
const op_row op_mul = BINARY_ROW("Mul", infer_arithmetic);
const op_row op_div = BINARY_ROW("Div", infer_arithmetic);
const op_row op_pow = BINARY_ROW("Pow", infer_arithmetic);
const op_row op_prelu = BINARY_ROW("PRelu", infer_arithmetic);
const op_row op_mod = {"Mod", TRAIT_ELEMENTWISE, 2, 2, 1, "fmod", infer_arithmetic, run_binary};
const op_row op_min = VARIADIC_ROW("Min");
const op_row op_max = VARIADIC_ROW("Max");
const op_row op_equal = BINARY_ROW("Equal", infer_comparison);
const op_row op_less = BINARY_ROW("Less", infer_comparison);
const op_row op_less_or_equal = BINARY_ROW("LessOrEqual", infer_comparison);
const op_row op_greater = BINARY_ROW("Greater", infer_comparison);
const op_row op_greater_or_equal = BINARY_ROW("GreaterOrEqual", infer_comparison);
const op_row op_and = BINARY_ROW("And", infer_logic);
const op_row op_or = BINARY_ROW("Or", infer_logic);

/* ---- Where ---- */

/* Elements of a bool tensor are always constants. */
static const dim *where_element(const node *n, const dim *const *operands)
{
    (void)n;
    return dim_is(operands[0], 0) ? operands[2] : operands[1];
}

static qrt_status infer_where(graph *g, node *n, qrt_error *error)
{
    TRY(require_type(n->inputs[0], TYPE_SET(QRT_BOOL), error));
    TRY(require_same_type(n->inputs[2], n->inputs[1], error));
    TRY(broadcast_inputs(n, n->inputs[1]->type, error));
    combine_elements(g, n, where_element);
    return QRT_OK;
}

static qrt_status run_where(const kernel_call *call)
{
    const tensor *inputs = call->inputs, *y = call->outputs;
    walk w = broadcast_walk(y, &inputs[0], &inputs[1], &inputs[2]);
    while (walk_next(&w))
        for (int64_t i = 0; i < w.length; i++) {
            int chosen = integer_at(&inputs[0], walk_at(&w, 0, i)) ? 1 : 2;
            int64_t at = walk_at(&w, chosen, i);
            if (y->type == QRT_F32)
                set_real(y, w.position + i, real_at(&inputs[chosen], at));
            else
                copy_elements(y, w.position + i, &inputs[chosen], at, 1);
        }
    return QRT_OK;
}

const op_row op_where = {"Where", TRAIT_ELEMENTWISE, 3, 3, 1, NULL, infer_where, run_where};
