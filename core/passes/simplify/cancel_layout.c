/* Replaces a chain of reshapes and transposes with one reshape if it keeps the elements' order, and
 * otherwise with one Transpose.
 *
 * The elements' order is tracked as a nest of loops over the source. Each loop is a run, with an
 * extent and a stride. A reshape keeps the nest. A transpose splits runs at its axes' boundaries,
 * and reorders them. */
#include "core/passes/rewrite.h"

enum { MAX_CHAIN = 16, MAX_RUNS = 32 };

typedef struct run {
    const dim *extent, *stride;
} run;

typedef struct nest {
    int count;
    run runs[MAX_RUNS]; /* outermost first */
} nest;

/* Moves runs whose extents multiply to `extent` from the inner end of `from` to `axis`. */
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
    order->count = 0;
    for (int i = 0; i < x->rank; i++) {
        const nest *moved = &axes[transpose_source(n, i)];
        if (order->count + moved->count > MAX_RUNS)
            return false;
        for (int j = moved->count - 1; j >= 0; j--)
            order->runs[order->count++] = moved->runs[j];
    }
    return true;
}

/* `chain` is listed from its last node back. */
static bool follow_chain(const graph *g, node *const *chain, int length, nest *order)
{
    *order = (nest){1, {{value_count(g, chain[length - 1]->inputs[0]), dim_constant(g->dims, 1)}}};
    for (int i = length - 1; i >= 0; i--)
        if (chain[i]->op == OP_TRANSPOSE && !transpose_nest(order, chain[i]))
            return false;
    return true;
}

static bool keeps_order(const graph *g, node *const *chain, int length)
{
    const dim *stride = dim_constant(g->dims, 1);
    nest order;
    if (!follow_chain(g, chain, length, &order))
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

/* ---- Chains that do change the order ---- */

static void join_neighbours(nest *order)
{
    int count = 0;
    for (int i = 0; i < order->count; i++) {
        const run inner = order->runs[i];
        run *outer = count ? &order->runs[count - 1] : NULL;
        if (outer && outer->stride == dim_mul(inner.extent, inner.stride))
            *outer = (run){dim_mul(outer->extent, inner.extent), inner.stride};
        else
            order->runs[count++] = inner;
    }
    order->count = count;
}

/* The source's shape with an axis for each run, and the permutation that gives their order. */
static bool find_permutation(const graph *g, const nest *order, const dim **shape,
                             int64_t *permutation)
{
    const dim *stride = dim_constant(g->dims, 1);
    for (int axis = order->count - 1; axis >= 0; axis--) {
        int at = 0;
        while (at < order->count && order->runs[at].stride != stride)
            at++;
        if (at == order->count || dim_fixed(order->runs[at].extent) == 0 ||
            dim_is(order->runs[at].extent, 1))
            return false;
        permutation[at] = axis;
        shape[axis] = order->runs[at].extent;
        stride = dim_mul(stride, shape[axis]);
    }
    return true;
}

bool merge_transposes(builder *b, node *n)
{
    node *chain[MAX_CHAIN] = {n};
    int length = 1;
    for (; n->op == OP_TRANSPOSE && length < MAX_CHAIN; length++) {
        const value *v = chain[length - 1]->inputs[0];
        if (!is_layout(v->producer) || v->use_count != 1 || v->output_count)
            return false;
        chain[length] = v->producer;
        if (v->producer->op == OP_TRANSPOSE)
            break;
    }
    nest order;
    if (n->op != OP_TRANSPOSE || length++ == MAX_CHAIN ||
        !follow_chain(b->graph, chain, length, &order))
        return false;
    join_neighbours(&order);
    const dim *shape[QRT_MAX_RANK];
    int64_t permutation[QRT_MAX_RANK];
    if (order.count > QRT_MAX_RANK || !find_permutation(b->graph, &order, shape, permutation))
        return false;
    value *result = n->outputs[0];
    value *runs = build_reshape(b, chain[length - 1]->inputs[0], shape, order.count);
    return replace_value(
        b, result,
        build_reshape(b, build_transpose(b, runs, permutation), result->shape, result->rank));
}
