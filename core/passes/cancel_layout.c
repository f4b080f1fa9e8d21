/* A chain of reshapes and transposes that leaves the elements in their order is one reshape.
 *
 * The chain is followed on runs: the elements' current order is a nest of loops over the source,
 * each with an extent and a stride. A reshape keeps the nest. A transpose splits runs where its
 * axes begin, and reorders them. */
#include "core/passes/rewrite.h"

enum { MAX_CHAIN = 16, MAX_RUNS = 32 };

typedef struct run {
    const dim *extent, *stride;
} run;

typedef struct nest {
    int count;
    run runs[MAX_RUNS]; /* outermost first */
} nest;

static bool is_layout(const node *n)
{
    return n && (n->op == OP_TRANSPOSE || op_has(n->op, TRAIT_VIEW));
}

/* Moves the innermost runs of `from`, `extent` in all, to `axis`, innermost first. */
static bool take_axis(nest *from, const dim *extent, nest *axis)
{
    axis->count = 0;
    while (!dim_is(extent, 1)) {
        if (!from->count)
            return false;
        run *inner = &from->runs[from->count - 1];
        const dim *rest = dim_div_exact(extent, inner->extent);
        if (rest) {
            axis->runs[axis->count++] = *inner;
            from->count--;
            extent = rest;
            continue;
        }
        const dim *outer = dim_div_exact(inner->extent, extent);
        if (!outer)
            return false;
        axis->runs[axis->count++] = (run){extent, inner->stride};
        *inner = (run){outer, dim_mul(inner->stride, extent)};
        break;
    }
    return true;
}

static bool transpose_nest(nest *order, const node *n)
{
    const value *x = n->inputs[0];
    nest axes[QRT_MAX_RANK];
    for (int axis = x->rank - 1; axis >= 0; axis--)
        if (!take_axis(order, x->shape[axis], &axes[axis]))
            return false;
    const attribute *permutation = node_attribute(n, "perm", ATTRIBUTE_INTS);
    order->count = 0;
    for (int i = 0; i < x->rank; i++) {
        int64_t axis = permutation ? ((const int64_t *)permutation->data)[i] : x->rank - 1 - i;
        const nest *moved = &axes[axis < 0 ? axis + x->rank : axis];
        if (order->count + moved->count > MAX_RUNS)
            return false;
        for (int j = moved->count - 1; j >= 0; j--)
            order->runs[order->count++] = moved->runs[j];
    }
    return true;
}

/* `chain` is listed from its last node back. */
static bool keeps_order(const graph *g, node *const *chain, int length)
{
    const dim *stride = dim_constant(g->dims, 1);
    nest order = {1, {{value_count(g, chain[length - 1]->inputs[0]), stride}}};
    for (int i = length - 1; i >= 0; i--)
        if (chain[i]->op == OP_TRANSPOSE && !transpose_nest(&order, chain[i]))
            return false;
    for (int i = order.count - 1; i >= 0; i--) {
        if (order.runs[i].stride != stride)
            return false;
        stride = dim_mul(stride, order.runs[i].extent);
    }
    return true;
}

bool cancel_layout(builder *b, node *n)
{
    node *chain[MAX_CHAIN];
    int length = 0;
    for (node *at = n; length < MAX_CHAIN && is_layout(at); at = at->inputs[0]->producer)
        chain[length++] = at;
    while (length > 0 && !keeps_order(b->graph, chain, length))
        length--;
    if (length == 0)
        return false;
    value *source = chain[length - 1]->inputs[0];
    value *result = n->outputs[0];
    if (length == 1 && n->op != OP_TRANSPOSE && !same_shape(source, result))
        return false;
    return replace_value(b, result, build_reshape(b, source, result->shape, result->rank));
}
