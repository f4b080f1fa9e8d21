/* Selects the last index along one axis of a tensor, as early in the tensor's computation as
 * possible. The last row of a [query, key] bias then costs one row's work, not the whole
 * matrix's. */
#include "core/passes/rewrite.h"
#include "core/passes/specialize/match_decoder.h"

enum { MAX_DEPTH = 64 };

typedef struct picker {
    builder *builder;
    value **cache; /* by value id and axis */
} picker;

static value *pick(const picker *p, value *v, int axis, int depth);

static void narrowed_shape(const value *v, int axis, const dim **shape)
{
    memcpy(shape, v->shape, sizeof v->shape);
    shape[axis] = dim_constant(v->shape[axis]->table, 1);
}

/* Selects from `x`, an operand that is broadcast to `result`. `axis` is an axis of `result`. */
static value *pick_operand(const picker *p, value *x, const value *result, int axis, int depth)
{
    const int input_axis = x ? axis - (result->rank - x->rank) : -1;
    return input_axis < 0 ? x : pick(p, x, input_axis, depth);
}

/* Which axis of `x` becomes `axis` of `view`, or -1. */
static int viewed_axis(const value *x, const value *view, int axis)
{
    dim_table *table = view->shape[axis]->table;
    for (int i = 0; i < x->rank; i++)
        if (x->shape[i] == view->shape[axis] &&
            dim_product(table, x->shape, i) == dim_product(table, view->shape, axis))
            return i;
    return -1;
}

/* Which axis of input `slot` becomes the result's `axis` unchanged, or -1. */
static int source_axis(const node *n, int slot, int axis)
{
    const value *x = n->inputs[slot];
    if (n->op == OP_GATHER && slot == 1) {
        const int input_axis = axis - node_axis(n, 0);
        return input_axis < x->rank ? input_axis : -1;
    }
    if (n->op == OP_TRANSPOSE)
        return (int)transpose_source(n, axis);
    return op_has(n->op, TRAIT_VIEW) ? viewed_axis(x, n->outputs[0], axis) : -1;
}

/* Rebuilds `n` on the last index of its inputs. Returns NULL if that would change its result. */
static value *pick_before(const picker *p, const node *n, int axis, int depth)
{
    builder *b = p->builder;
    const value *result = n->outputs[0];
    const dim *shape[QRT_MAX_RANK];
    narrowed_shape(result, axis, shape);
    if (n->op == OP_EXPAND) {
        value *x = pick_operand(p, n->inputs[0], result, axis, depth);
        return BUILD(b, OP_EXPAND, x, build_dims(b, shape, result->rank));
    }
    value **inputs =
        arena_copy(b->graph->arena, n->inputs, (size_t)n->input_count * sizeof(value *));
    const bool has_one_scale = n->op == OP_DEQUANTIZE && n->inputs[1]->rank == 0;
    if (op_has(n->op, TRAIT_ELEMENTWISE) || has_one_scale) {
        for (int slot = 0; slot < n->input_count; slot++)
            inputs[slot] = pick_operand(p, inputs[slot], result, axis, depth);
    } else {
        const int slot = n->op == OP_GATHER;
        const int input_axis = source_axis(n, slot, axis);
        if (input_axis < 0)
            return NULL;
        inputs[slot] = pick(p, inputs[slot], input_axis, depth);
    }
    if (op_has(n->op, TRAIT_VIEW))
        return build_reshape(b, inputs[0], shape, result->rank);
    const node *built = build_like(b, n, inputs);
    return built ? built->outputs[0] : NULL;
}

static value *pick(const picker *p, value *v, int axis, int depth)
{
    builder *b = p->builder;
    if (dim_is(v->shape[axis], 1))
        return v;
    value **known = &p->cache[(size_t)v->id * QRT_MAX_RANK + (size_t)axis];
    const node *n = v->producer;
    if (!*known && n && n->input_count > 0 && n->output_count == 1 && depth < MAX_DEPTH)
        *known = pick_before(p, n, axis, depth + 1);
    if (!*known)
        *known = BUILD_WITH(b, OP_GATHER, ATTRS(ATTR_INT("axis", axis)), v,
                            graph_int64s(b->graph, (int64_t[]){-1}, 1));
    return *known;
}

value *build_last_row(builder *b, value *v, int axis)
{
    arena *scratch = arena_create(b->graph->arena);
    const picker p = {b, ARENA_NEW(scratch, value *, (size_t)b->graph->value_ids * QRT_MAX_RANK)};
    value *row = pick(&p, v, axis, 0);
    arena_destroy(scratch);
    return row;
}
