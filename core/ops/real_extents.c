/* Recovers extents that a model computes in floats: old opsets could slice, join and compare only
 * floats, and Python writes floor(height * 0.5). An element is traced back as a fraction of dims,
 * through those ops only whose float rounding cannot change the integer part of the result. */
#include "core/ops/elements.h"
#include "core/ops/kernel.h"

#include <math.h>

#define LARGEST_EXACT_FLOAT 0x1p24

enum { MAX_STEPS = 8, FINEST_DENOMINATOR = 256 };

/* Numerator and denominator. `above` is NULL if the number is unknown; `below` is not negative. */
typedef struct fraction {
    const dim *above, *below;
} fraction;

static fraction whole(const dim *d)
{
    return d ? (fraction){d, dim_constant(d->table, 1)} : (fraction){0};
}

static fraction if_small(fraction x)
{
    return x.above && fabs((double)x.above->value) <= LARGEST_EXACT_FLOAT ? x : (fraction){0};
}

/* Whether a float holds `x` without rounding. */
static bool is_exact(fraction x)
{
    return dim_fixed(x.below) > 0 && FINEST_DENOMINATOR % x.below->value == 0;
}

static const dim *negated(const dim *d)
{
    return dim_sub(dim_constant(d->table, 0), d);
}

static fraction constant_fraction(const graph *g, double number)
{
    for (int64_t below = 1; below <= FINEST_DENOMINATOR && fabs(number) <= INT32_MAX; below *= 2) {
        const double above = number * (double)below;
        if (above == floor(above))
            return (fraction){dim_constant(g->dims, (int64_t)above), dim_constant(g->dims, below)};
    }
    return (fraction){0};
}

static fraction combined(op_id op, fraction x, fraction y)
{
    if (!x.above || !y.above || (!is_exact(x) && !is_exact(y)))
        return (fraction){0};
    const dim *left = dim_mul(x.above, y.below), *right = dim_mul(y.above, x.below);
    const dim *below = dim_mul(x.below, y.below);
    if (op == OP_MIN || op == OP_MAX)
        return (fraction){(op == OP_MIN ? dim_min : dim_max)(left, right), below};
    if (op == OP_ADD || op == OP_SUB)
        return if_small((fraction){(op == OP_ADD ? dim_add : dim_sub)(left, right), below});
    if (!is_exact(x) || !is_exact(y))
        return (fraction){0};
    if (op == OP_MUL)
        return if_small((fraction){dim_mul(x.above, y.above), below});
    return right->low >= 0 && right->high > 0 ? if_small((fraction){left, right}) : (fraction){0};
}

/* For an op that only moves the elements of vectors: returns the input that output element `*index`
 * comes from, and sets `*index` to its position there. NULL if that is not known. */
static const value *moved_from(const graph *g, const node *n, int64_t *index)
{
    const value *x = n->inputs[0];
    if (op_has(n->op, TRAIT_VIEW))
        return x;
    for (int i = 0; n->op == OP_CONCAT && x->rank == 1 && i < n->input_count; i++) {
        if (*index < value_fixed_count(n->inputs[i]))
            return n->inputs[i];
        *index -= value_fixed_count(n->inputs[i]);
    }
    const bool slices = n->op == OP_SLICE;
    if ((!slices && n->op != OP_GATHER) || x->rank != 1)
        return NULL;
    const dim *place = value_element(g, n->inputs[1], slices ? 0 : *index);
    const dim *step = slices && node_input(n, 4) ? value_element(g, n->inputs[4], 0) : NULL;
    const int64_t count = value_fixed_count(x);
    if (!place || place->kind != DIM_CONSTANT || place->value < -count || place->value >= count ||
        (step && !dim_is(step, 1)))
        return NULL;
    *index = place->value + (place->value < 0 ? count : 0) + (slices ? *index : 0);
    return x;
}

static fraction fraction_at(const graph *g, const value *v, int64_t index, int steps);

static fraction operand_at(const graph *g, const node *n, int slot, int64_t index, int steps)
{
    const value *v = n->inputs[slot];
    if (value_fixed_count(v) == 1)
        return fraction_at(g, v, 0, steps);
    return same_shape(v, n->outputs[0]) ? fraction_at(g, v, index, steps) : (fraction){0};
}

static fraction result_at(const graph *g, const node *n, int64_t index, int steps)
{
    if (!op_has(n->op, TRAIT_ELEMENTWISE)) {
        const value *source = n->input_count ? moved_from(g, n, &index) : NULL;
        return source ? fraction_at(g, source, index, steps) : (fraction){0};
    }
    const fraction x = operand_at(g, n, 0, index, steps);
    if (!x.above || n->op == OP_CAST)
        return x;
    switch (n->op) {
    case OP_FLOOR:
        return whole(dim_div(x.above, x.below));
    case OP_CEIL:
        return whole(negated(dim_div(negated(x.above), x.below)));
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
    case OP_DIV:
    case OP_MIN:
    case OP_MAX:
        return n->input_count == 2 ? combined(n->op, x, operand_at(g, n, 1, index, steps))
                                   : (fraction){0};
    default:
        return (fraction){0};
    }
}

static fraction fraction_at(const graph *g, const value *v, int64_t index, int steps)
{
    if (v->type != QRT_F32 && v->type != QRT_F64) {
        const dim *element = value_element(g, v, index);
        return if_small(whole(element ? dim_resolve(element) : NULL));
    }
    if (index < 0 || index >= value_fixed_count(v))
        return (fraction){0};
    if (v->data)
        return constant_fraction(g, element_real(constant_elements(v), v->type, index));
    return v->producer && steps < MAX_STEPS ? result_at(g, v->producer, index, steps + 1)
                                            : (fraction){0};
}

const dim *truncated_element(const graph *g, const value *v, int index)
{
    const fraction x = fraction_at(g, v, index, 0);
    return x.above ? truncated_quotient(x.above, x.below) : NULL;
}
