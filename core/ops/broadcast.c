/* ONNX's broadcasting, over extents that vary.
 *
 * Two varying extents are assumed to be equal where the dim table allows it (graph/assumptions.h).
 * Otherwise they broadcast to a computed extent, and each operand first goes through a Broadcast
 * node. So no pass or plugin meets an operand whose varying extent has to be repeated. */
#include "core/ops/broadcast.h"

#include "core/graph/assumptions.h"
#include "core/ops/builder.h"
#include "core/ops/rule.h"

enum { DEEPEST_SEARCH = 6 };

/* Whether `d` is the result of broadcasting `part` with other extents. */
static bool includes(const dim *d, const dim *part, int depth)
{
    return d == part ||
           (d->kind == DIM_BROADCAST && depth < DEEPEST_SEARCH &&
            (includes(d->left, part, depth + 1) || includes(d->right, part, depth + 1)));
}

/* The extent that `a` and `b` broadcast to, given that they do. It does not depend on their order.
 */
static const dim *broadcast_formula(const dim *a, const dim *b)
{
    if (includes(a, b, 0) || includes(b, a, 0))
        return includes(a, b, 0) ? a : b;
    const bool swap = dim_may_be_one(a) && (!dim_may_be_one(b) || b->id < a->id);
    return swap ? dim_broadcast(b, a) : dim_broadcast(a, b);
}

/* Requires that `extent` is `target` or 1, and has a Broadcast node decide which. */
static bool require_one_or_equal(const node *n, const dim *extent, const dim *target)
{
    extent->table->open_broadcasts++;
    return dim_require_equal(dim_broadcast(extent, target), target, n->name);
}

/* Whether the two can broadcast only by being equal. That holds for `sequence` and
 * min(sequence, 512), since either is 1 only if the other is. */
static bool must_be_equal(const dim *a, const dim *b)
{
    return (!dim_may_be_one(a) && !dim_may_be_one(b)) ||
           (dim_is_capped(a, b) && a->right->value > 1) ||
           (dim_is_capped(b, a) && b->right->value > 1);
}

/* An extent that is at most 1, or that has been broadcast, is there to be repeated. */
static bool is_likely_repeated(const dim *a, const dim *b)
{
    return a->high <= 1 || b->high <= 1 || includes(a, b, 0) || includes(b, a, 0);
}

/* A position table may have been sliced by another input's length: min(length, 512) meets
 * `sequence`. */
static void assume_same_length(const node *n, const dim *sliced, const dim *other)
{
    if (sliced->kind == DIM_MIN && sliced->left->kind == DIM_SYMBOL &&
        dim_fixed(sliced->right) > 1 && other->kind == DIM_SYMBOL)
        dim_assume_equal(sliced->left, other, n->name);
}

/* NULL if the two can never be broadcast. */
static const dim *broadcast_extents(const node *n, const dim *a, const dim *b)
{
    assume_same_length(n, dim_resolve(a), dim_resolve(b));
    assume_same_length(n, dim_resolve(b), dim_resolve(a));
    a = dim_resolve(a);
    b = dim_resolve(b);
    if (dim_is(a, 1))
        return b;
    if (a == b || dim_is(b, 1))
        return a;
    if (must_be_equal(a, b)) {
        if (!dim_require_equal(a, b, n->name))
            return NULL;
    } else if (is_likely_repeated(a, b) || !dim_assume_equal(a, b, n->name)) {
        const dim *result = broadcast_formula(a, b);
        return require_one_or_equal(n, a, result) && require_one_or_equal(n, b, result) ? result
                                                                                        : NULL;
    }
    a = dim_resolve(a);
    b = dim_resolve(b);
    /* Prefer the simpler expression: dim_kind lists the simplest kinds first. */
    return b->kind < a->kind ? b : a;
}

qrt_status broadcast(const node *n, dim_shape *shape, const dim_shape *other, qrt_error *error)
{
    dim_shape result = shape->rank >= other->rank ? *shape : *other;
    for (int back = 1; back <= shape->rank && back <= other->rank; back++) {
        const dim *extent =
            broadcast_extents(n, shape->dims[shape->rank - back], other->dims[other->rank - back]);
        if (!extent)
            return FAIL(error, QRT_INVALID, "shapes %s and %s do not broadcast",
                        extents_text(shape->dims, shape->rank).text,
                        extents_text(other->dims, other->rank).text);
        result.dims[result.rank - back] = extent;
    }
    *shape = result;
    return QRT_OK;
}

qrt_status broadcast_inputs(node *n, qrt_type type, qrt_error *error)
{
    dim_shape shape = {0};
    for (int i = 0; i < n->input_count; i++) {
        if (!n->inputs[i])
            return FAIL(error, QRT_INVALID, "input %d is missing", i);
        dim_shape other = shape_of(n->inputs[i]);
        TRY(broadcast(n, &shape, &other, error));
    }
    set_output(n, 0, type, &shape);
    return QRT_OK;
}

/* How many trailing axes of an input take no part in its broadcast against the node's first output;
 * -1 if the input is not broadcast against that output. */
static int axes_left_out(const node *n, int slot)
{
    if (!n->inputs[slot])
        return -1;
    switch (n->op) {
    case OP_MATMUL:
    case OP_MATMUL_INTEGER:
        return slot < 2 ? 2 : -1;
    case OP_GEMM:
        return slot == 2 ? 0 : -1;
    case OP_EXPAND:
        return slot == 0 ? 0 : -1;
    case OP_LAYER_NORM:
    case OP_RMS_NORM:
        return 0;
    default:
        return op_has(n->op, TRAIT_ELEMENTWISE) ? 0 : -1;
    }
}

static bool extent_broadcasts_to(const node *n, const dim *extent, const dim *target)
{
    extent = dim_resolve(extent);
    target = dim_resolve(target);
    if (dim_is(extent, 1) || extent == target)
        return true;
    /* qrt's fused ops are built from operands that have been broadcast already. */
    if (op_has(n->op, TRAIT_OWN) || !dim_may_be_one(extent) || dim_is(target, 1))
        return dim_require_equal(extent, target, n->name);
    return (!is_likely_repeated(extent, target) && dim_assume_equal(extent, target, n->name)) ||
           require_one_or_equal(n, extent, target);
}

qrt_status require_broadcasts_to(const node *n, const value *v, const dim_shape *shape,
                                 qrt_error *error)
{
    if (!v)
        return QRT_OK;
    bool fits = v->rank <= shape->rank;
    for (int back = 1; fits && back <= v->rank; back++)
        fits = extent_broadcasts_to(n, v->shape[v->rank - back], shape->dims[shape->rank - back]);
    if (!fits)
        return FAIL(error, QRT_INVALID, "input \"%s\" of shape %s does not broadcast to %s",
                    v->name, extents_text(v->shape, v->rank).text,
                    extents_text(shape->dims, shape->rank).text);
    return QRT_OK;
}

/* ---- Broadcast nodes ---- */

/* How many leading axes of output 0 the inputs are broadcast along. */
static int broadcast_rank(const node *n)
{
    int rank = n->op == OP_EXPAND || n->op == OP_GEMM ? n->outputs[0]->rank : 0;
    for (int slot = 0; slot < n->input_count; slot++) {
        const int left_out = axes_left_out(n, slot);
        if (left_out >= 0 && n->inputs[slot]->rank - left_out > rank)
            rank = n->inputs[slot]->rank - left_out;
    }
    return rank;
}

qrt_status broadcast_operands(graph *g, node *n, qrt_error *error)
{
    builder b = {.graph = g, .before = n, .name = n->name, .error = error};
    const int rank = broadcast_rank(n);
    for (int slot = 0; slot < n->input_count; slot++) {
        if (axes_left_out(n, slot) < 0)
            continue;
        value *x = n->inputs[slot];
        const int count = x->rank - axes_left_out(n, slot);
        dim_shape shape = shape_of(x);
        bool differs = false;
        for (int axis = 0; axis < count; axis++) {
            const dim *own = dim_resolve(x->shape[axis]);
            shape.dims[axis] =
                dim_is(own, 1) ? own : dim_resolve(n->outputs[0]->shape[rank - count + axis]);
            differs |= shape.dims[axis] != own;
        }
        if (!differs)
            continue;
        value *wide = BUILD(&b, OP_BROADCAST, x, build_dims(&b, shape.dims, shape.rank));
        TRY(b.status);
        node_set_input(n, slot, wide);
    }
    return QRT_OK;
}

static value *before_broadcast(value *v)
{
    return v->producer && v->producer->op == OP_BROADCAST ? v->producer->inputs[0] : v;
}

/* Whether ONNX would give `n` the same shape if its inputs were not broadcast beforehand. */
static bool broadcasts_by_itself(const graph *g, const node *n)
{
    const int rank = broadcast_rank(n);
    for (int back = 1; back <= rank; back++) {
        const dim *extent = dim_constant(g->dims, 1), *wanted = n->outputs[0]->shape[rank - back];
        for (int slot = 0; slot < n->input_count; slot++) {
            const int left_out = axes_left_out(n, slot);
            const value *x = left_out < 0 ? NULL : before_broadcast(n->inputs[slot]);
            if (x && x->rank - left_out >= back)
                extent = broadcast_formula(extent, x->shape[x->rank - left_out - back]);
        }
        if (extent != wanted)
            return false;
    }
    return true;
}

void broadcast_implicitly(graph *g)
{
    FOR_EACH_NODE (n, g) {
        if (!op_has(n->op, TRAIT_ELEMENTWISE) || !broadcasts_by_itself(g, n))
            continue;
        for (int slot = 0; slot < n->input_count; slot++)
            if (n->inputs[slot])
                node_set_input(n, slot, before_broadcast(n->inputs[slot]));
    }
    FOR_EACH_NODE (n, g)
        if (n->op == OP_BROADCAST)
            n->op = OP_EXPAND;
}

static qrt_status infer_broadcast(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0];
    dim_shape shape;
    TRY(read_shape(g, n, n->inputs[1], &shape, error));
    bool fits = shape.rank == x->rank;
    for (int i = 0; fits && i < x->rank; i++)
        fits = dim_require_equal(dim_broadcast(dim_resolve(x->shape[i]), shape.dims[i]),
                                 shape.dims[i], n->name);
    if (!fits)
        return FAIL(error, QRT_INVALID, "shape %s does not broadcast to %s",
                    extents_text(x->shape, x->rank).text,
                    extents_text(shape.dims, shape.rank).text);
    set_output(n, 0, x->type, &shape);
    return QRT_OK;
}

static qrt_status run_broadcast(const kernel_call *call)
{
    return op_expand.run(call);
}

const op_row op_broadcast = {"Broadcast", TRAIT_OWN, 2, 2, 1, NULL, infer_broadcast, run_broadcast};
