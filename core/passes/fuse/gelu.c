/* Fuses an expression of one tensor and some scalars as GELU, if it has GELU's values. Exporters
 * order and group the factors in many ways, so the expression is evaluated rather than matched.
 * Only analytic ops are allowed, so no branch can hide between the test points. */
#include "core/ops/math/activation.h"
#include "core/passes/rewrite.h"

#include <math.h>

enum { MAX_DEPTH = 8, POINTS_ON_A_SIDE = 40 };
#define TOLERANCE 1e-5 /* the two kinds of GELU differ by 5e-4 */

/* The expression's value when `x` is `at`; NaN if it involves anything else. */
static double evaluate(const value *v, const value *x, double at, int depth)
{
    double number = NAN;
    if (v == x)
        return at;
    if (is_scalar(v, &number) || !v->producer || depth == MAX_DEPTH || !v->producer->input_count)
        return number;
    const node *n = v->producer;
    double a = op_has(n->op, TRAIT_ELEMENTWISE) ? evaluate(n->inputs[0], x, at, depth + 1) : NAN;
    double c = node_input(n, 1) && !isnan(a) ? evaluate(n->inputs[1], x, at, depth + 1) : NAN;
    if (n->op == OP_ERF || n->op == OP_TANH)
        return n->op == OP_ERF ? erf(a) : tanh(a);
    const bool is_arithmetic =
        n->op == OP_ADD || n->op == OP_SUB || n->op == OP_MUL || n->op == OP_DIV || n->op == OP_POW;
    return is_arithmetic && !isnan(c) ? binary_real(n, a, c) : NAN;
}

static bool is_gelu_of(const value *result, const value *x, op_id curve)
{
    for (int i = -POINTS_ON_A_SIDE; i <= POINTS_ON_A_SIDE; i++) {
        double at = sinh(i / 7.0); /* dense near 0, and out to 150 */
        double expected = curve == OP_ERF ? gelu(at) : gelu_tanh(at);
        if (!(fabs(evaluate(result, x, at, 0) - expected) <= TOLERANCE * (1 + fabs(at))))
            return false;
    }
    return same_shape(result, x);
}

/* Finds GELU's input by trying each value upstream of an Erf or a Tanh. Sets `curve` to that op. */
static value *find_argument(const value *result, value *v, op_id *curve, int depth)
{
    if (v->data)
        return NULL;
    if (*curve != OP_COUNT && is_gelu_of(result, v, *curve))
        return v;
    const node *n = v->producer;
    if (!n || depth == MAX_DEPTH || !op_has(n->op, TRAIT_ELEMENTWISE) || n->input_count > 2)
        return NULL;
    for (int i = 0; i < n->input_count; i++) {
        op_id met = n->op == OP_ERF || n->op == OP_TANH ? n->op : *curve;
        value *found = n->inputs[i] ? find_argument(result, n->inputs[i], &met, depth + 1) : NULL;
        if (found) {
            *curve = met;
            return found;
        }
    }
    return NULL;
}

bool fuse_gelu(builder *b, node *n)
{
    value *result = n->outputs[0];
    if ((n->op != OP_MUL && n->op != OP_DIV) || result->type != QRT_F32)
        return false;
    op_id curve = OP_COUNT;
    value *x = find_argument(result, result, &curve, 0);
    if (!x)
        return false;
    const char *approximate = curve == OP_ERF ? "none" : "tanh";
    return replace_value(b, result,
                         BUILD_WITH(b, OP_GELU, ATTRS(ATTR_TEXT("approximate", approximate)), x));
}
