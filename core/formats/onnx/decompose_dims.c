/* Rewrites Dims nodes as arithmetic on the inputs' shapes. Each extent that is needed is computed
 * once, at the start of the graph, as an int64 [1]. A dim's operands have lower ids than the dim,
 * so two sweeps over the ids replace a recursion. */
#include "core/formats/onnx/decompose.h"
#include "core/ops/rule.h"

typedef struct extents {
    builder builder;
    size_t count; /* of the dims that there were at the start */
    bool *wanted;
    value **made;
} extents;

static const dim *const *dims_of(const node *n, size_t *count)
{
    const attribute *values = node_attribute(n, "values", ATTRIBUTE_DIMS);
    *count = values->count;
    return values->data;
}

static void mark_wanted(extents *e)
{
    const graph *g = e->builder.graph;
    FOR_EACH_NODE (n, g) {
        size_t count = 0;
        const dim *const *dims = n->op == OP_DIMS ? dims_of(n, &count) : NULL;
        for (size_t i = 0; i < count; i++)
            e->wanted[dims[i]->id] = true;
    }
    for (size_t id = e->count; id-- > 0;) {
        const dim *d = g->dims->all.items[id];
        if (!e->wanted[id] || d->kind == DIM_CONSTANT || d->kind == DIM_SYMBOL)
            continue;
        e->wanted[d->left->id] = true;
        e->wanted[d->right->id] = true;
    }
}

static value *number(builder *b, int64_t n)
{
    return graph_int64s(b->graph, &n, 1);
}

static void read_symbols_from_inputs(extents *e)
{
    builder *b = &e->builder;
    for (size_t i = 0; i < b->graph->inputs.count; i++) {
        value *input = b->graph->inputs.items[i];
        value *shape = NULL;
        for (int axis = 0; axis < input->rank; axis++) {
            const dim *d = input->shape[axis];
            if (d->kind == DIM_CONSTANT || !e->wanted[d->id] || e->made[d->id])
                continue;
            shape = shape ? shape : BUILD(b, OP_SHAPE, input);
            e->made[d->id] = BUILD(b, OP_GATHER, shape, number(b, axis));
        }
    }
}

/* ONNX's Div rounds toward zero and fails on a divisor of zero; a quotient of dims does neither.
 * The corrections are plain arithmetic, so that the reader can follow them as dims again. */
static value *floor_quotient(builder *b, const dim *d, value *left, value *right)
{
    value *zero = number(b, 0);
    value *one = number(b, 1);
    bool may_be_zero = d->right->low == 0;
    bool may_be_negative = d->left->low < 0;
    value *divisor = may_be_zero ? BUILD(b, OP_MAX, right, one) : right;
    value *surplus = may_be_negative ? BUILD(b, OP_MAX, left, zero) : left;
    value *quotient = BUILD(b, OP_DIV, surplus, divisor);
    if (may_be_negative) {
        value *deficit = BUILD(b, OP_MAX, BUILD(b, OP_SUB, zero, left), zero);
        value *padded = BUILD(b, OP_ADD, deficit, BUILD(b, OP_SUB, divisor, one));
        quotient = BUILD(b, OP_SUB, quotient, BUILD(b, OP_DIV, padded, divisor));
    }
    return may_be_zero ? BUILD(b, OP_MUL, quotient, BUILD(b, OP_MIN, right, one)) : quotient;
}

static qrt_status make_extent(extents *e, const dim *d)
{
    static const op_id ops[] = {
        [DIM_SUM] = OP_ADD, [DIM_PRODUCT] = OP_MUL, [DIM_MIN] = OP_MIN, [DIM_MAX] = OP_MAX};
    builder *b = &e->builder;
    value **made = e->made;
    if (d->kind == DIM_SYMBOL)
        return FAIL(b->error, QRT_UNSUPPORTED,
                    "the extent \"%s\" cannot be written, since no input has it", d->name);
    if (d->kind == DIM_QUOTIENT && d->right->low < 0)
        return FAIL(b->error, QRT_UNSUPPORTED,
                    "the extent %s cannot be written, since its divisor may be negative",
                    extent_text(d).text);
    if (d->kind == DIM_CONSTANT)
        made[d->id] = number(b, d->value);
    else if (d->kind == DIM_QUOTIENT)
        made[d->id] = floor_quotient(b, d, made[d->left->id], made[d->right->id]);
    else
        made[d->id] = BUILD(b, ops[d->kind], made[d->left->id], made[d->right->id]);
    return b->status;
}

static value *assemble(const extents *e, builder *b, const node *n)
{
    size_t count = 0;
    const dim *const *dims = dims_of(n, &count);
    value **parts = ARENA_NEW(b->graph->arena, value *, count);
    for (size_t i = 0; i < count; i++)
        parts[i] = e->made[dims[i]->id];
    value *v =
        count == 1 ? parts[0] : build(b, OP_CONCAT, ATTRS(ATTR_INT("axis", 0)), parts, (int)count);
    const value *wanted = n->outputs[0];
    v = wanted->rank == 0 ? BUILD(b, OP_SQUEEZE, v, number(b, 0))
                          : build_reshape(b, v, wanted->shape, wanted->rank);
    return build_cast(b, v, wanted->type);
}

qrt_status decompose_dims(graph *g, qrt_error *error)
{
    extents e = {.builder = {.graph = g, .before = g->first, .name = "extent", .error = error},
                 .count = g->dims->all.count};
    e.wanted = ARENA_NEW(g->arena, bool, e.count);
    e.made = ARENA_NEW(g->arena, value *, e.count);
    mark_wanted(&e);
    read_symbols_from_inputs(&e);
    for (size_t id = 0; id < e.count; id++)
        if (e.wanted[id] && !e.made[id])
            TRY(make_extent(&e, g->dims->all.items[id]));

    builder *b = &e.builder;
    FOR_EACH_NODE (n, g) {
        if (n->op != OP_DIMS)
            continue;
        b->before = n;
        graph_replace(g, n->outputs[0], assemble(&e, b, n));
    }
    graph_sweep(g);
    return b->status;
}
