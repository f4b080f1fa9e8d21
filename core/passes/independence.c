/* Follows the samples from the inputs' first axis to the outputs, a node at a time. Every tensor is
 * either the same for all samples, or has one axis along which the samples lie. */
#include "core/passes/independence.h"

#include "core/passes/axis_map.h"
#include "core/passes/rewrite.h"

/* How far back a tensor is traced, to show that it was broadcast. */
enum { MAX_TRACED_NODES = 4 };

/* Exporters spell x[arange(batch), i] with a Range, which must only ever index x. */
typedef enum numbering {
    NOT_NUMBERED,
    SAMPLE_NUMBERS, /* 0, 1, 2... along the samples */
    SAMPLE_OFFSETS  /* those, scaled and shifted to index a flattened tensor */
} numbering;

/* The samples' axis may be a product, such as batch * heads or sequence * batch. It is then
 * [outer, batch, the rest], flattened. */
typedef struct placement {
    const dim *outer; /* NULL for a tensor that all samples share */
    int axis;
    numbering numbering;
} placement;

typedef struct tracker {
    const graph *graph;
    const dim *batch, *one;
    placement *placements; /* by a value's id */
    LIST(bool) counts;     /* by a dim's id: whether it varies with the number of samples */
} tracker;

/* ---- Extents ---- */

static const dim *extent(const value *v, int axis)
{
    return dim_resolve(v->shape[axis]);
}

static bool counts_samples(tracker *t, const dim *d)
{
    d = dim_resolve(d);
    bool *counts = LIST_RESERVE(t->graph->arena, t->counts, (size_t)d->id + 1);
    for (; t->counts.count <= (size_t)d->id; t->counts.count++) {
        const dim *next = t->graph->dims->all.items[t->counts.count];
        counts[next->id] = next->left ? counts[next->left->id] || counts[next->right->id]
                                      : next->kind == DIM_SYMBOL && next == t->batch;
    }
    return counts[d->id];
}

static bool holds_sample_count(tracker *t, const value *v)
{
    for (int64_t i = 0; v->elements && i < value_fixed_count(v); i++)
        if (counts_samples(t, v->elements[i]))
            return true;
    return false;
}

/* False if another axis than that of the samples follows their number, as in [batch, batch]. */
static bool place(tracker *t, const value *v, placement p)
{
    t->placements[v->id] = p;
    for (int axis = 0; axis < v->rank; axis++)
        if (!(p.outer && axis == p.axis) && counts_samples(t, v->shape[axis]))
            return false;
    return true;
}

static const dim *product_before(const tracker *t, const value *v, int axis)
{
    return dim_resolve(dim_product(t->graph->dims, v->shape, axis));
}

/* ---- Tensors that all samples share ---- */

static bool repeats_along(const value *constant, int axis)
{
    const tensor layout = value_layout(constant);
    const size_t bytes = tensor_bytes(&layout);
    const size_t row =
        type_bytes(layout.type) *
        (size_t)shape_count(layout.shape + axis + 1, (size_t)(layout.rank - axis - 1));
    const size_t block = row * (size_t)layout.shape[axis];
    const char *data = constant->data;
    for (size_t at = 0; at < bytes; at += block)
        if (memcmp(data + at, data + at + row, block - row) != 0)
            return false;
    return true;
}

static bool inputs_are_uniform(const tracker *t, const node *n, int axis, int depth);

/* Where the batch is fixed, a shared tensor may have been expanded to it. */
static bool is_uniform(const tracker *t, const value *v, int axis, int depth)
{
    if (dim_is(extent(v, axis), 1) || producer_of(v, OP_CONSTANT_OF_SHAPE))
        return true;
    if (v->data)
        return repeats_along(v, axis);
    const node *n = v->producer;
    return n && depth < MAX_TRACED_NODES &&
           (n->op == OP_EXPAND || n->op == OP_EMBEDDING || op_has(n->op, TRAIT_ELEMENTWISE)) &&
           inputs_are_uniform(t, n, axis, depth + 1);
}

/* Whether the shared inputs give the same to each index along `axis` of the result. */
static bool inputs_are_uniform(const tracker *t, const node *n, int axis, int depth)
{
    for (int slot = 0; slot < n->input_count; slot++) {
        const value *v = n->inputs[slot];
        for (int own = 0; v && !t->placements[v->id].outer && own < v->rank; own++)
            if (axis_through(t->graph, n, slot, own) == axis && !is_uniform(t, v, own, depth))
                return false;
    }
    return true;
}

/* Samples also start where a shared tensor is repeated for each, or where they are numbered. */
static placement placement_from_shared(tracker *t, const node *n)
{
    const value *result = n->outputs[0];
    const graph *g = t->graph;
    const bool repeats = n->op == OP_EXPAND || n->op == OP_CONSTANT_OF_SHAPE || n->op == OP_TILE;
    for (int axis = 0; axis < result->rank; axis++) {
        if (t->batch->kind != DIM_SYMBOL || extent(result, axis) != t->batch)
            continue;
        if (repeats)
            return (placement){t->one, axis, NOT_NUMBERED};
        if (n->op == OP_RANGE && !type_is_float(result->type) &&
            value_element(g, n->inputs[2], 0) == t->one)
            return (placement){t->one, axis, SAMPLE_NUMBERS};
    }
    return (placement){0};
}

/* ---- One node ---- */

static bool through_view(const tracker *t, const node *n, placement *p)
{
    const value *result = n->outputs[0];
    const dim *before = dim_mul(p->outer, product_before(t, n->inputs[0], p->axis));
    for (p->axis = 0; p->axis < result->rank; p->axis++) {
        p->outer = dim_div_exact(before, product_before(t, result, p->axis));
        if (p->outer && dim_div_exact(extent(result, p->axis), dim_mul(p->outer, t->batch)))
            return true;
    }
    return false;
}

/* Moves `p` from input `slot` to the first output. */
static bool carry(const tracker *t, const node *n, int slot, placement *p)
{
    if (op_has(n->op, TRAIT_VIEW))
        return slot == 0 && through_view(t, n, p);
    const dim *before = extent(n->inputs[slot], p->axis);
    p->axis = axis_through(t->graph, n, slot, p->axis);
    return p->axis >= 0 && extent(n->outputs[0], p->axis) == before;
}

static bool carry_numbering(const node *n, numbering *kind)
{
    if (*kind == NOT_NUMBERED)
        return true;
    if (n->op == OP_ADD || n->op == OP_MUL) {
        *kind = SAMPLE_OFFSETS;
        return true;
    }
    return !type_is_float(n->outputs[0]->type) &&
           (is_layout(n) || n->op == OP_EXPAND || n->op == OP_CONCAT || n->op == OP_CAST);
}

/* A Gather along the samples' axis, in which each sample looks up its own rows. */
static bool picks_own_rows(const tracker *t, const node *n)
{
    if (n->op != OP_GATHER && n->op != OP_GATHER_ND)
        return false;
    const placement *x = &t->placements[n->inputs[0]->id];
    const placement *indices = &t->placements[n->inputs[1]->id];
    if (x->outer != t->one || x->numbering || x->axis != 0 ||
        axis_through(t->graph, n, 0, 0) != NO_AXIS)
        return false;
    return indices->numbering ==
           (extent(n->inputs[0], 0) == t->batch ? SAMPLE_NUMBERS : SAMPLE_OFFSETS);
}

/* Whether input `slot` decides only the shape of the result. */
static bool is_shape_operand(const node *n, int slot)
{
    switch (n->op) {
    case OP_CONSTANT_OF_SHAPE:
        return true;
    case OP_RANGE:
    case OP_EXPAND:
    case OP_TILE:
        return slot == 1;
    case OP_SLICE:
        return slot == 2; /* the ends */
    case OP_RESIZE:
        return slot == RESIZE_SIZES;
    default:
        return slot > 0 && op_has(n->op, TRAIT_VIEW);
    }
}

/* False if the inputs disagree on where the samples go. */
static bool placement_from_inputs(tracker *t, const node *n, placement *result)
{
    const bool picks = picks_own_rows(t, n);
    for (int slot = picks ? 1 : 0; slot < n->input_count; slot++) {
        const value *v = n->inputs[slot];
        if (v && holds_sample_count(t, v) && !is_shape_operand(n, slot))
            return false;
        placement p = v ? t->placements[v->id] : (placement){0};
        if (!p.outer)
            continue;
        if (picks)
            p.numbering = NOT_NUMBERED;
        if (!carry(t, n, slot, &p) || !carry_numbering(n, &p.numbering))
            return false;
        if (result->outer && (p.axis != result->axis || p.outer != result->outer))
            return false;
        if (!result->outer || p.numbering > result->numbering)
            *result = p;
    }
    return !result->outer || inputs_are_uniform(t, n, result->axis, 0);
}

static bool keeps_samples_apart(tracker *t, const node *n)
{
    if (n->outputs[0]->elements) /* it follows from shapes, and is judged where it is used */
        return true;
    placement p = {0};
    if (!placement_from_inputs(t, n, &p))
        return false;
    if (!p.outer)
        p = placement_from_shared(t, n);
    for (int i = 0; i < n->output_count; i++) {
        if (i == 1 && (n->op == OP_RNN || n->op == OP_GRU || n->op == OP_LSTM))
            p.axis = 1; /* the final state is [direction, batch, width] */
        if (!place(t, n->outputs[i], n->outputs[i]->rank > 0 ? p : (placement){0}))
            return false;
    }
    return true;
}

/* ---- The graph ---- */

static const char *input_obstacle(arena *a, const value *v)
{
    if (v->rank == 0)
        return arena_printf(a, "the input \"%s\" is a scalar", v->name);
    return arena_printf(a, "the input \"%s\" has shape %s", v->name,
                        dims_text(v->shape, v->rank).text);
}

/* An input whose first axis cannot be a batch beside the others', or NULL. */
static const value *find_odd_input(const graph *g, bool *fixed_at_one)
{
    for (size_t i = 0; i < g->inputs.count; i++) {
        if (g->inputs.items[i]->rank == 0)
            return g->inputs.items[i];
        *fixed_at_one |= dim_is(extent(g->inputs.items[i], 0), 1);
    }
    for (size_t i = 0; i < g->inputs.count; i++) {
        const dim *d = extent(g->inputs.items[i], 0), *first = extent(g->inputs.items[0], 0);
        const bool suits = *fixed_at_one ? d->kind == DIM_SYMBOL || dim_is(d, 1)
                                         : !d->left && dim_fixed(d) == dim_fixed(first);
        if (!suits || dim_is(d, 0))
            return g->inputs.items[i];
    }
    return NULL;
}

/* In a batch all inputs have one first extent, even where the graph would let them differ. */
static bool tie_first_axes(graph *g)
{
    for (size_t i = 1; i < g->inputs.count; i++)
        if (!dim_require_equal(extent(g->inputs.items[i], 0), extent(g->inputs.items[0], 0), ""))
            return false;
    return graph_infer(g, &(qrt_error){0}) == QRT_OK && !extent(g->inputs.items[0], 0)->left;
}

/* The obstacle's text goes in `a`. */
static independence follow_samples(arena *a, graph *g)
{
    if (!tie_first_axes(g))
        return (independence){.obstacle = "the first axes of the inputs cannot be equal"};
    tracker *t = &(tracker){.graph = g,
                            .batch = extent(g->inputs.items[0], 0),
                            .one = dim_constant(g->dims, 1),
                            .placements = ARENA_NEW(g->arena, placement, g->value_ids)};
    for (size_t i = 0; i < g->inputs.count; i++)
        if (!place(t, g->inputs.items[i], (placement){.outer = t->one}))
            return (independence){.obstacle = input_obstacle(a, g->inputs.items[i])};
    FOR_EACH_NODE (n, g)
        if (!keeps_samples_apart(t, n))
            return (independence){.obstacle =
                                      arena_printf(a, "node \"%s\" (%s) may combine its rows",
                                                   n->name, op_row_of(n->op)->name)};
    bool batches = true;
    for (size_t i = 0; i < g->outputs.count; i++) {
        const value *v = g->outputs.items[i].value;
        const placement *p = &t->placements[v->id];
        if (p->numbering || holds_sample_count(t, v))
            return (independence){.obstacle = arena_printf(a, "the output \"%s\" counts its rows",
                                                           g->outputs.items[i].name)};
        batches &= !p->outer || (p->axis == 0 && extent(v, 0) == t->batch);
    }
    return (independence){.batches = batches};
}

independence graph_independence(arena *a, const graph *g)
{
    bool fixed_at_one = false;
    const value *odd = find_odd_input(g, &fixed_at_one);
    if (odd || g->inputs.count == 0)
        return (independence){.obstacle = odd ? input_obstacle(a, odd) : "there are no inputs"};
    if (fixed_at_one)
        return (independence){.batches = false};
    graph *copy = graph_clone(a, g);
    const independence result = follow_samples(a, copy);
    arena_destroy(copy->arena);
    return result;
}
