/* Rewrites Dims nodes as arithmetic on the shapes and elements that their symbols come from. Each
 * extent that is needed is computed once, as an int64 [1]: at the start of the graph if it follows
 * from the inputs' shapes, and otherwise just before its first use. */
#include "core/formats/onnx/write/decompose.h"
#include "core/ops/rule.h"

/* Where a symbol's value is found: an axis of `tensor`, or an element of it if it is `measured`. */
typedef struct origin {
    value *tensor;
    int index;
    bool measured;
} origin;

typedef struct extents {
    builder builder;
    arena *scratch;
    node *start;     /* what was the graph's first node */
    origin *origins; /* these two are by dim id */
    value **made;
    value **shapes; /* by value id */
} extents;

static const dim *const *dims_of(const node *n, size_t *count)
{
    const attribute *values = node_attribute(n, "values", ATTRIBUTE_DIMS);
    *count = values->count;
    return values->data;
}

static void note_origin(const extents *e, const dim *d, origin found)
{
    if (d->kind == DIM_SYMBOL && !e->origins[d->id].tensor)
        e->origins[d->id] = found;
}

static void note_axes(const extents *e, value *v)
{
    for (int axis = 0; axis < v->rank; axis++)
        note_origin(e, v->shape[axis], (origin){v, axis, false});
}

static void note_computed(const extents *e, const node *n)
{
    for (int i = 0; i < n->output_count; i++)
        note_axes(e, n->outputs[i]);
    for (int i = 0; n->op == OP_MEASURE && i < value_fixed_count(n->outputs[0]); i++)
        note_origin(e, n->outputs[0]->elements[i], (origin){n->inputs[0], i, true});
}

static value *number(builder *b, int64_t n)
{
    return graph_int64s(b->graph, &n, 1);
}

static value *read_symbol(extents *e, origin from)
{
    builder *b = &e->builder;
    value *vector = e->shapes[from.tensor->id];
    if (from.measured) {
        const dim *count = value_count(b->graph, from.tensor);
        vector = build_reshape(b, build_cast(b, from.tensor, QRT_I64), &count, 1);
        if (dim_is(count, 1))
            return vector;
    } else if (!vector) {
        vector = e->shapes[from.tensor->id] = BUILD(b, OP_SHAPE, from.tensor);
    }
    return BUILD(b, OP_GATHER, vector, number(b, from.index));
}

/* ONNX's Div rounds toward zero and fails on a divisor of zero; a quotient of dims does neither.
 * The corrections are plain arithmetic, so that the reader can follow them as dims again. */
static value *floor_quotient(builder *b, const dim *d, value *left, value *right)
{
    value *zero = number(b, 0);
    value *one = number(b, 1);
    bool may_be_zero = d->right->low <= 0; /* no valid request makes it negative */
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

/* left + (right - left) * [left is 1], which a reader that proves the two equal reduces to left. */
static value *broadcast_extent(builder *b, value *left, value *right)
{
    value *up_to_one = BUILD(b, OP_MIN, left, number(b, 1));
    value *up_to_two = BUILD(b, OP_MIN, left, number(b, 2));
    value *is_one = BUILD(b, OP_SUB, BUILD(b, OP_ADD, up_to_one, up_to_one), up_to_two);
    return BUILD(b, OP_ADD, left, BUILD(b, OP_MUL, BUILD(b, OP_SUB, right, left), is_one));
}

static qrt_status make_extent(extents *e, const dim *d)
{
    static const op_id ops[] = {
        [DIM_SUM] = OP_ADD, [DIM_PRODUCT] = OP_MUL, [DIM_MIN] = OP_MIN, [DIM_MAX] = OP_MAX};
    builder *b = &e->builder;
    value **made = e->made;
    if (d->kind == DIM_SYMBOL && !e->origins[d->id].tensor)
        return FAIL(b->error, QRT_UNSUPPORTED,
                    "the extent \"%s\" cannot be written, since no input has it", d->name);
    if (!d->left)
        made[d->id] =
            d->kind == DIM_SYMBOL ? read_symbol(e, e->origins[d->id]) : number(b, d->value);
    else if (d->kind == DIM_QUOTIENT)
        made[d->id] = floor_quotient(b, d, made[d->left->id], made[d->right->id]);
    else if (d->kind == DIM_BROADCAST)
        made[d->id] = broadcast_extent(b, made[d->left->id], made[d->right->id]);
    else
        made[d->id] = BUILD(b, ops[d->kind], made[d->left->id], made[d->right->id]);
    return b->status;
}

/* Makes `wanted` and its operands, for the Dims node `user`. A file could nest deeply enough to
 * overflow C's stack. */
static qrt_status make_with_operands(extents *e, const dim *wanted, node *user)
{
    LIST(const dim *) stack = {0};
    for (const dim *d = wanted; !e->made[wanted->id];) {
        if (d->left && (!e->made[d->left->id] || !e->made[d->right->id])) {
            LIST_PUSH(e->scratch, stack, d);
            d = e->made[d->left->id] ? d->right : d->left;
            continue;
        }
        e->builder.before = d->computed ? user : e->start;
        TRY(make_extent(e, d));
        d = stack.count ? stack.items[--stack.count] : wanted;
    }
    return QRT_OK;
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

static qrt_status replace_dims(extents *e, node *n)
{
    builder *b = &e->builder;
    size_t count = 0;
    const dim *const *dims = dims_of(n, &count);
    for (size_t i = 0; i < count; i++)
        TRY(make_with_operands(e, dims[i], n));
    b->before = n;
    graph_replace(b->graph, n->outputs[0], assemble(e, b, n));
    return b->status;
}

/* Later nodes may have fixed a count, and the passes then relied on it. So the file states it. */
static void state_fixed_count(builder *b, node *n)
{
    value *v = n->outputs[0];
    if (n->op == OP_MEASURE || node_bodies(n).count || value_fixed_count(v) <= 0 || !v->use_count)
        return;
    b->before = n->next;
    value *stated = BUILD(b, OP_RESHAPE, v, graph_int64s(b->graph, value_layout(v).shape, v->rank));
    if (b->status == QRT_OK)
        graph_replace(b->graph, v, stated);
}

qrt_status decompose_dims(graph *g, qrt_error *error)
{
    arena *scratch = arena_create(g->arena);
    extents e = {{.graph = g, .name = "extent", .error = error},
                 scratch,
                 g->first,
                 ARENA_NEW(scratch, origin, g->dims->all.count),
                 ARENA_NEW(scratch, value *, g->dims->all.count),
                 ARENA_NEW(scratch, value *, g->value_ids)};
    for (size_t i = 0; i < g->inputs.count; i++)
        note_axes(&e, g->inputs.items[i]);
    FOR_EACH_NODE (n, g) {
        if (n->op == OP_DIMS)
            TRY(replace_dims(&e, n));
        else if (op_sizes_outputs(n->op))
            note_computed(&e, n);
    }
    arena_destroy(scratch);
    FOR_EACH_NODE (n, g) {
        if (op_sizes_outputs(n->op))
            state_fixed_count(&e.builder, n);
        /* From here on, only what is read stays. */
        remove_attribute(n, "extents");
        if (n->op == OP_MEASURE)
            graph_replace(g, n->outputs[0], n->inputs[0]);
    }
    graph_sweep(g);
    return e.builder.status;
}
