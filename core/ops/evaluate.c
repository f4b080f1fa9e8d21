#include "core/ops/evaluate.h"

#include "core/ops/rule.h"

typedef struct evaluation {
    arena *arena;
    graph *graph;
    int64_t *extents; /* by dim id */
    bool has_inputs;
    tensor *tensors; /* by value id */
    qrt_error *error;
} evaluation;

static double extent_at(const value *v, int axis, const int64_t *extents)
{
    return (double)(extents ? extents[v->shape[axis]->id] : dim_fixed(v->shape[axis]));
}

static double count_of(const value *v, const int64_t *extents)
{
    double count = v != NULL;
    for (int axis = 0; v && axis < v->rank; axis++)
        count *= extent_at(v, axis, extents);
    return count;
}

/* An upper bound on the operations for one output element. */
static double depth_of(const node *n, const int64_t *extents)
{
    const value *x = node_input(n, 0);
    if (n->op == OP_MATMUL || n->op == OP_MATMUL_INTEGER || n->op == OP_GEMM)
        return extent_at(x, node_int(n, "transA", 0) ? 0 : x->rank - 1, extents);
    if (n->op == OP_RNN || n->op == OP_GRU || n->op == OP_LSTM)
        return (count_of(n->inputs[RECURRENT_W], extents) +
                count_of(n->inputs[RECURRENT_R], extents)) /
               extent_at(n->inputs[RECURRENT_R], 2, extents);
    if (n->op == OP_RECURRENCE)
        return count_of(n->inputs[RECURRENCE_WEIGHT], extents) /
               extent_at(n->outputs[0], 2, extents);
    const bool samples =
        n->op == OP_DFT || n->op == OP_STFT || n->op == OP_ROI_ALIGN || n->op == OP_GRID_SAMPLE;
    const bool rereads =
        samples || op_is_product(n->op) || op_has_window(n->op) || n->op == OP_TOP_K;
    return rereads ? count_of(x, extents) : 0;
}

static double bytes_of(const value *v, const int64_t *extents)
{
    return v ? count_of(v, extents) * (double)type_bytes(v->type) : 0;
}

double node_cost(const node *n, const int64_t *extents)
{
    const bool picks = n->op == OP_GATHER || n->op == OP_SLICE;
    double cost = count_of(n->outputs[0], extents) * depth_of(n, extents);
    for (int slot = picks; slot < n->input_count; slot++)
        cost += bytes_of(n->inputs[slot], extents);
    for (int i = 0; i < n->output_count; i++)
        cost += bytes_of(n->outputs[i], extents);
    return cost;
}

static qrt_status take_inputs(evaluation *e, const tensor *inputs)
{
    const graph *g = e->graph;
    for (size_t i = 0; inputs && i < g->inputs.count; i++) {
        const value *input = g->inputs.items[i];
        e->tensors[input->id] = inputs[i];
        for (int axis = 0; axis < input->rank; axis++) {
            const dim *d = input->shape[axis];
            if (d->kind == DIM_SYMBOL && inputs[i].shape[axis] > d->limit)
                return FAIL(e->error, QRT_INVALID, "the dimension \"%s\" must be at most %lld",
                            d->name, (long long)d->limit);
            e->extents[d->id] = inputs[i].shape[axis];
        }
    }
    dim_evaluate(g->dims, e->extents);
    for (size_t i = 0; inputs && i < g->dims->checks.count; i++) {
        const dim_check *check = &g->dims->checks.items[i];
        const int64_t left = e->extents[dim_resolve(check->left)->id];
        const int64_t right = e->extents[dim_resolve(check->right)->id];
        const bool is_known = !check->left->computed && !check->right->computed;
        if (is_known && (check->equal ? left != right : left > right))
            return FAIL(e->error, QRT_INVALID, "the inputs' shapes do not fit %s", check->where);
    }
    return QRT_OK;
}

static qrt_status extent_of(const evaluation *e, const dim *d, int64_t *extent)
{
    if (d->kind != DIM_CONSTANT && (!e->has_inputs || d->computed))
        return FAIL(e->error, QRT_UNSUPPORTED, "it depends on the extent %s", extent_text(d).text);
    *extent = e->extents[d->id];
    return QRT_OK;
}

static qrt_status allocate(const evaluation *e, const value *v, tensor *t)
{
    *t = (tensor){.type = v->type, .rank = v->rank};
    for (int axis = 0; axis < v->rank; axis++)
        TRY(extent_of(e, v->shape[axis], &t->shape[axis]));
    if (tensor_count(t) < 0)
        return FAIL(e->error, QRT_INVALID, "\"%s\" would have the shape %s", v->name,
                    shape_text(t->shape, (size_t)t->rank).text);
    t->data = arena_alloc(e->arena, (size_t)tensor_count(t), type_bytes(t->type));
    return QRT_OK;
}

/* Gets a tensor that is already computed, is a constant, or has symbolic elements. */
static qrt_status fetch(const evaluation *e, const value *v, tensor *result)
{
    tensor *t = &e->tensors[v->id];
    if (!t->data && v->data) {
        *t = constant_tensor(e->arena, v);
    } else if (!t->data && v->elements) {
        TRY(allocate(e, v, t));
        for (int64_t i = 0, number = 0; i < tensor_count(t); i++) {
            TRY(extent_of(e, v->elements[i], &number));
            element_set_integer(t->data, t->type, i, number);
        }
    } else if (!t->data) {
        return FAIL(e->error, QRT_UNSUPPORTED, "it depends on the input \"%s\"", v->name);
    }
    *result = *t;
    return QRT_OK;
}

static qrt_status pay_for(const evaluation *e, const node *n)
{
    const double cost = node_cost(n, e->extents);
    if (cost > e->graph->allowance)
        return FAIL(e->error, QRT_UNSUPPORTED, "%s \"%s\" is too large to compute at load",
                    op_row_of(n->op)->name, n->name);
    e->graph->allowance -= cost;
    return QRT_OK;
}

static qrt_status run_node(const evaluation *e, const node *n)
{
    if (!e->has_inputs)
        TRY(pay_for(e, n));
    tensor *inputs = ARENA_NEW(e->arena, tensor, (size_t)n->input_count);
    tensor *outputs = ARENA_NEW(e->arena, tensor, (size_t)n->output_count);
    for (int slot = 0; slot < n->input_count; slot++)
        if (n->inputs[slot])
            TRY(fetch(e, n->inputs[slot], &inputs[slot]));
    for (int i = 0; i < n->output_count; i++) {
        TRY(allocate(e, n->outputs[i], &outputs[i]));
        e->tensors[n->outputs[i]->id] = outputs[i];
    }
    return op_row_of(n->op)->run(&(kernel_call){n, inputs, outputs, e->extents, e->error, NULL});
}

static void want(bool *wanted, const value *v)
{
    if (v && v->producer && !v->elements)
        wanted[v->producer->id] = true;
}

qrt_status evaluate_value(arena *a, graph *g, const value *v, const tensor *inputs, tensor *result,
                          qrt_error *error)
{
    /* dim_resolve may add dims, so it must run before `extents` is allocated. */
    for (size_t i = 0; i < g->dims->checks.count; i++) {
        dim_resolve(g->dims->checks.items[i].left);
        dim_resolve(g->dims->checks.items[i].right);
    }
    evaluation e = {a,
                    g,
                    ARENA_NEW(a, int64_t, g->dims->all.count),
                    inputs != NULL,
                    ARENA_NEW(a, tensor, g->value_ids),
                    error};
    TRY(take_inputs(&e, inputs));
    bool *wanted = ARENA_NEW(a, bool, g->node_ids);
    want(wanted, v);
    for (const node *n = g->last; n; n = n->previous)
        for (int slot = 0; wanted[n->id] && slot < n->input_count; slot++)
            want(wanted, n->inputs[slot]);
    FOR_EACH_NODE (n, g)
        if (wanted[n->id])
            TRY(run_node(&e, n));
    return fetch(&e, v, result);
}
