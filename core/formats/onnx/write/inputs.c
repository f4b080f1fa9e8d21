#include "core/formats/onnx/write/inputs.h"

#include "core/graph/assumptions.h"
#include "core/ops/builder.h"

/* ---- Defaults ---- */

static value *input_for(graph *g, const named_tensor *fallback)
{
    for (size_t i = 0; i < g->inputs.count; i++)
        if (strcmp(g->inputs.items[i]->name, fallback->name) == 0)
            return g->inputs.items[i];
    const tensor *t = &fallback->tensor;
    const dim *shape[QRT_MAX_RANK] = {0};
    for (int axis = 0; axis < t->rank; axis++)
        shape[axis] = dim_constant(g->dims, t->shape[axis]);
    return graph_add_input(g, fallback->name, t->type, t->rank, shape);
}

/* For an input that take_int32_inputs has narrowed. */
static void convert_integers(arena *a, tensor *t, qrt_type type)
{
    const int64_t count = tensor_count(t);
    void *data = arena_alloc(a, (size_t)count, type_bytes(type));
    for (int64_t i = 0; i < count; i++)
        element_set_integer(data, type, i, element_integer(t->data, t->type, i));
    t->type = type;
    t->data = data;
}

qrt_status restore_optional_inputs(graph *g, qrt_error *error)
{
    value **inputs = ARENA_NEW(g->arena, value *, g->defaults.count);
    for (size_t i = 0; i < g->defaults.count; i++) {
        named_tensor *fallback = &g->defaults.items[i];
        inputs[i] = input_for(g, fallback);
        if (inputs[i]->type != fallback->tensor.type)
            convert_integers(g->arena, &fallback->tensor, inputs[i]->type);
    }
    builder b = {.graph = g, .error = error};
    FOR_EACH_NODE (n, g) {
        if (n->op != OP_DEFAULT)
            continue;
        b.before = n;
        b.name = n->name;
        value *input = inputs[node_int(n, "index", 0)];
        graph_replace(g, n->outputs[0], build_cast(&b, input, n->outputs[0]->type));
    }
    return b.status;
}

/* ---- Guards ---- */

/* Fails at run time unless `excess`, an int64 [1], is at most 0: a Squeeze refuses any extent
 * but 1. qrt's reader turns these nodes into a check on the inputs' shapes. */
static void refuse_excess(builder *b, value *excess)
{
    graph *g = b->graph;
    value *zero = graph_int64s(g, (int64_t[]){0}, 1), *one = graph_int64s(g, (int64_t[]){1}, 1);
    value *broken = BUILD(b, OP_MIN, BUILD(b, OP_MAX, excess, zero), one);
    value *probe = BUILD(b, OP_CONSTANT_OF_SHAPE, BUILD(b, OP_ADD, broken, one));
    /* Not inferred: the rule would constrain this graph's own extents. */
    node *squeeze = graph_add_node(g, NULL, OP_SQUEEZE, b->name, VALUES(probe, zero), 1);
    squeeze->outputs[0]->type = QRT_F32;
    graph_add_output(g, b->name, squeeze->outputs[0]);
}

static value *distance(builder *b, value *x, value *y)
{
    return BUILD(b, OP_MAX, BUILD(b, OP_SUB, x, y), BUILD(b, OP_SUB, y, x));
}

static void guard_check(builder *b, const dim_check *check)
{
    const dim *left = dim_resolve(check->left), *right = dim_resolve(check->right);
    const dim *excess = dim_sub(left, right);
    if (check->equal)
        excess = dim_max(excess, dim_sub(right, left));
    if (excess->high <= 0)
        return;
    b->name = arena_printf(b->graph->arena, "what qrt assumed of the shapes at %s", check->where);
    refuse_excess(b, build_dims(b, &excess, 1));
}

/* Axes that have become one symbol are written with one name, which ONNX Runtime does not enforce.
 */
static void guard_shared_symbols(builder *b)
{
    graph *g = b->graph;
    value **first = ARENA_NEW(g->arena, value *, g->dims->all.count);
    for (size_t i = 0; i < g->inputs.count; i++) {
        value *input = g->inputs.items[i];
        for (int64_t axis = 0; axis < input->rank; axis++) {
            const dim *d = input->shape[axis];
            if (d->kind != DIM_SYMBOL)
                continue;
            b->name = arena_printf(g->arena, "what qrt assumed of the axes named %s", d->name);
            value *extent =
                BUILD(b, OP_GATHER, BUILD(b, OP_SHAPE, input), graph_int64s(g, &axis, 1));
            if (first[d->id])
                refuse_excess(b, distance(b, first[d->id], extent));
            else
                first[d->id] = extent;
        }
    }
}

qrt_status guard_assumptions(graph *g, qrt_error *error)
{
    builder b = {.graph = g, .error = error};
    if (dims_assumed(g->dims) == ASSUME_ANYTHING)
        guard_shared_symbols(&b);
    for (size_t i = 0, count = g->dims->assumptions.count; i < count; i++) {
        const assumption made = g->dims->assumptions.items[i];
        if (made.level > ASSUME_USUAL)
            guard_check(&b, &made.check);
    }
    return b.status;
}
