/* Follows the samples from the inputs' first axis to the outputs, a node at a time. Every tensor is
 * either the same for all samples, or has one axis along which the samples lie. */
#include "core/passes/independence.h"

#include "core/ops/nn/recurrent.h"
#include "core/ops/rule.h"
#include "core/passes/rewrite.h"

/* How far back a tensor is traced, to show that it was broadcast. */
enum { MAX_TRACED_NODES = 4 };

/* The inputs of Gather, GatherND and ScatterND. */
enum { DATA, INDICES, UPDATES };

/* Exporters express x[arange(batch), i] and x[:, i] = y with tensors of sample numbers. Such a
 * tensor may only be used to index x. */
typedef enum numbering {
    NOT_NUMBERED,
    SAMPLE_NUMBERS,    /* 0, 1, 2... along the samples */
    SAMPLE_OFFSETS,    /* number * stride + an index within the sample, for a flattened tensor */
    SAMPLE_COORDINATES /* tuples along the last axis, each starting with its sample's number */
} numbering;

/* Where a tensor holds the samples. `axis` may be a product, such as batch * heads or sequence *
 * batch: it is then [outer, batch, the rest], flattened. */
typedef struct placement {
    const dim *outer; /* NULL for a tensor that all samples share */
    int axis;
    numbering numbering;
    const dim *stride; /* of numbers and offsets */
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

/* Records the placement of `v`. False if another axis also depends on the batch size. */
static bool place(tracker *t, const value *v, placement p)
{
    t->placements[v->id] = p;
    for (int axis = 0; axis < v->rank; axis++)
        if (!(p.outer && axis == p.axis) && counts_samples(t, v->shape[axis]))
            return false;
    return true;
}

static const dim *last_extent(const value *v)
{
    return extent(v, v->rank - 1);
}

static const dim *product_before(const tracker *t, const value *v, int axis)
{
    return dim_resolve(dim_product(t->graph->dims, v->shape, axis));
}

/* ---- Tensors that all samples share ---- */

/* Whether the constant is the same for every sample, with the samples placed as `p` says. */
static bool repeats_along(const tracker *t, const value *constant, placement p)
{
    const tensor layout = value_layout(constant);
    const size_t bytes = tensor_bytes(&layout);
    int64_t outer = dim_fixed(p.outer), parts = dim_fixed(t->batch);
    if (outer <= 0 || parts <= 0 || layout.shape[p.axis] % (outer * parts) != 0) {
        outer = 1;
        parts = layout.shape[p.axis];
    }
    const size_t block =
        type_bytes(layout.type) *
        (size_t)(shape_count(layout.shape + p.axis, (size_t)(layout.rank - p.axis)) / outer);
    const char *data = constant_elements(constant);
    for (size_t at = 0; at < bytes; at += block) {
        const size_t part = block / (size_t)parts;
        if (memcmp(data + at, data + at + part, block - part) != 0)
            return false;
    }
    return true;
}

/* Translates `p` from one view of a tensor to another. */
static bool through_view(const tracker *t, const value *from, const value *to, placement *p)
{
    const dim *before = dim_mul(p->outer, product_before(t, from, p->axis));
    for (p->axis = 0; p->axis < to->rank; p->axis++) {
        p->outer = dim_div_exact(before, product_before(t, to, p->axis));
        if (p->outer && dim_div_exact(extent(to, p->axis), dim_mul(p->outer, t->batch)))
            return true;
    }
    return false;
}

static bool inputs_are_uniform(const tracker *t, const node *n, placement p, int depth);

/* Whether `v` is the same for all samples. A fixed batch may have had `v` expanded to its size. */
static bool is_uniform(const tracker *t, const value *v, placement p, int depth)
{
    if (dim_is(extent(v, p.axis), 1) || producer_of(v, OP_CONSTANT_OF_SHAPE))
        return true;
    if (v->data)
        return repeats_along(t, v, p);
    const node *n = v->producer;
    if (!n || depth == MAX_TRACED_NODES)
        return false;
    if (op_has(n->op, TRAIT_VIEW))
        return through_view(t, v, n->inputs[0], &p) && is_uniform(t, n->inputs[0], p, depth + 1);
    return (n->op == OP_EXPAND || n->op == OP_BROADCAST || n->op == OP_EMBEDDING ||
            op_has(n->op, TRAIT_ELEMENTWISE)) &&
           inputs_are_uniform(t, n, p, depth + 1);
}

/* Whether the shared inputs of `n` are the same for every sample, given the output's placement. */
static bool inputs_are_uniform(const tracker *t, const node *n, placement p, int depth)
{
    for (int slot = 0; slot < n->input_count; slot++) {
        const value *v = n->inputs[slot];
        for (int own = 0; v && !t->placements[v->id].outer && own < v->rank; own++)
            if (axis_through(t->graph, n, slot, own) == p.axis &&
                !is_uniform(t, v, (placement){p.outer, .axis = own}, depth))
                return false;
    }
    return true;
}

/* A sample axis also appears where a shared tensor is repeated, or a Range numbers the samples. */
static placement placement_from_shared(tracker *t, const node *n)
{
    const value *result = n->outputs[0];
    const graph *g = t->graph;
    const bool repeats = n->op == OP_EXPAND || n->op == OP_CONSTANT_OF_SHAPE || n->op == OP_TILE;
    for (int axis = 0; axis < result->rank; axis++) {
        if (t->batch->kind != DIM_SYMBOL || extent(result, axis) != t->batch)
            continue;
        if (repeats || n->op == OP_RANDOM)
            return (placement){t->one, .axis = axis};
        if (n->op == OP_RANGE && value_element(g, n->inputs[0], 0) == dim_constant(g->dims, 0) &&
            value_element(g, n->inputs[2], 0) == t->one)
            return (placement){t->one, axis, SAMPLE_NUMBERS, t->one};
    }
    return (placement){0};
}

/* ---- The samples' numbers ---- */

static bool scale_numbering(const tracker *t, const value *factor, placement *p)
{
    const dim *d = value_fixed_count(factor) == 1 ? value_element(t->graph, factor, 0) : NULL;
    if (!d || dim_resolve(d)->low < 0)
        return false;
    p->stride = dim_mul(p->stride, dim_resolve(d));
    p->numbering = dim_is(p->stride, 0) ? NOT_NUMBERED : SAMPLE_OFFSETS;
    return true;
}

/* A negative shift would reach into the previous sample. A shift of a stride or more needs no
 * check, since it fails on the last sample. Data-dependent shifts are assumed to be valid
 * indices. */
static bool shift_numbering(const tracker *t, const value *shift, placement *p)
{
    const bool known = shift->data || shift->elements;
    for (int64_t i = 0; known && i < value_fixed_count(shift); i++) {
        const dim *d = dim_resolve(value_element(t->graph, shift, i));
        const bool from_end = d->kind != DIM_CONSTANT && dim_fixed(dim_sub(p->stride, d)) > 0;
        if (!from_end && d->low < 0)
            return false;
    }
    p->numbering = SAMPLE_OFFSETS;
    return !t->placements[shift->id].numbering;
}

/* With a last axis of 1, each sample number is a tuple of one coordinate. */
static bool is_coordinates(const value *v, placement p)
{
    return p.numbering == SAMPLE_COORDINATES ||
           (p.numbering == SAMPLE_NUMBERS && dim_is(last_extent(v), 1));
}

/* Updates `p` from the numbering of input `slot` to that of the first output. */
static bool carry_numbering(const tracker *t, const node *n, int slot, placement *p)
{
    const value *v = n->inputs[slot], *result = n->outputs[0];
    if (p->numbering == NOT_NUMBERED)
        return true;
    if (type_is_float(result->type))
        return false;
    if (n->op == OP_CONCAT) {
        const bool leads = slot == 0 && node_axis(n, 0) == v->rank - 1 && is_coordinates(v, *p);
        p->numbering = SAMPLE_COORDINATES;
        return leads;
    }
    const bool keeps_order = op_has(n->op, TRAIT_VIEW) || n->op == OP_EXPAND || n->op == OP_CAST;
    if (p->numbering == SAMPLE_COORDINATES)
        return keeps_order && last_extent(result) == last_extent(v);
    if (n->op == OP_MUL || n->op == OP_ADD)
        return (n->op == OP_MUL ? scale_numbering : shift_numbering)(t, n->inputs[!slot], p);
    return keeps_order || n->op == OP_TRANSPOSE;
}

/* Whether each row of an integer constant is its first row plus `stride` times the row's index.
 * Only every `period`th element grows, and the others repeat. */
static bool rows_count_up(const value *v, int64_t stride, int64_t period)
{
    const int64_t count = value_fixed_count(v), width = count / dim_fixed(v->shape[0]);
    const void *elements = constant_elements(v);
    for (int64_t i = 0; i < count; i++) {
        const int64_t first = element_integer(elements, v->type, i % width);
        const bool grows = i % period == 0;
        if (grows && (first < 0 || first >= stride))
            return false;
        if (element_integer(elements, v->type, i) != first + (grows ? i / width * stride : 0))
            return false;
    }
    return true;
}

/* Where the batch is fixed, the samples' numbers are folded into constants. */
static placement placement_of_constant(const tracker *t, const value *v)
{
    if (!v || !v->data || type_is_float(v->type) || v->rank == 0 || extent(v, 0) != t->batch ||
        value_fixed_count(v) == 0)
        return (placement){0};
    if (rows_count_up(v, 1, 1))
        return (placement){t->one, 0, SAMPLE_NUMBERS, t->one};
    if (v->rank > 1 && rows_count_up(v, 1, dim_fixed(last_extent(v))))
        return (placement){t->one, .numbering = SAMPLE_COORDINATES};
    const int64_t first = element_integer(constant_elements(v), v->type, 0);
    const int64_t second =
        element_integer(constant_elements(v), v->type, value_fixed_count(v) / dim_fixed(t->batch));
    if (first >= 0 && second > first && second <= INT32_MAX && rows_count_up(v, second - first, 1))
        return (placement){t->one, 0, SAMPLE_OFFSETS, dim_constant(t->graph->dims, second - first)};
    return (placement){0};
}

/* Whether a gather or scatter along the first axis indexes only each sample's own rows. */
static bool indexes_own_rows(const tracker *t, const node *n)
{
    if (n->op != OP_GATHER && n->op != OP_GATHER_ND && n->op != OP_SCATTER_ND)
        return false;
    const placement indices = t->placements[n->inputs[INDICES]->id];
    if (!indices.numbering || axis_through(t->graph, n, DATA, 0) != NO_AXIS)
        return false;
    const dim *rows = extent(n->inputs[DATA], 0);
    if (n->op != OP_GATHER)
        return rows == t->batch && is_coordinates(n->inputs[INDICES], indices);
    return indices.numbering != SAMPLE_COORDINATES && rows == dim_mul(t->batch, indices.stride) &&
           (indices.numbering == SAMPLE_NUMBERS || rows != t->batch);
}

/* Whether `v` has the samples where `p` says, or is the same for all of them. */
static bool fits_placement(tracker *t, const value *v, placement p)
{
    const placement own = t->placements[v->id];
    if (own.outer)
        return own.outer == p.outer && own.axis == p.axis && !own.numbering;
    return !holds_sample_count(t, v) && is_uniform(t, v, p, 0);
}

/* ---- One node ---- */

/* Translates `p` from input `slot` to the first output. */
static bool carry(const tracker *t, const node *n, int slot, placement *p)
{
    if (op_has(n->op, TRAIT_VIEW))
        return slot == 0 && through_view(t, n->inputs[0], n->outputs[0], p);
    const dim *before = extent(n->inputs[slot], p->axis);
    p->axis = axis_through(t->graph, n, slot, p->axis);
    return p->axis >= 0 && extent(n->outputs[0], p->axis) == before;
}

/* Whether input `slot` decides only the shape of the result. */
static bool is_shape_operand(const node *n, int slot)
{
    switch (n->op) {
    case OP_CONSTANT_OF_SHAPE:
        return true;
    case OP_RANDOM:
    case OP_RANGE:
    case OP_EXPAND:
    case OP_BROADCAST:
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
    const placement rows = {.outer = t->one};
    const bool picks = indexes_own_rows(t, n) && fits_placement(t, n->inputs[DATA], rows);
    if (picks && n->op == OP_SCATTER_ND) {
        *result = rows;
        return fits_placement(t, n->inputs[UPDATES], t->placements[n->inputs[INDICES]->id]);
    }
    *result = (placement){0};
    for (int slot = picks ? 1 : 0; slot < n->input_count; slot++) {
        const value *v = n->inputs[slot];
        if (v && holds_sample_count(t, v) && !is_shape_operand(n, slot))
            return false;
        placement p = v ? t->placements[v->id] : (placement){0};
        if (!p.outer)
            continue;
        if (picks)
            p.numbering = NOT_NUMBERED;
        if (!carry(t, n, slot, &p) || !carry_numbering(t, n, slot, &p))
            return false;
        if (result->outer && (p.axis != result->axis || p.outer != result->outer))
            return false;
        if (!result->outer || p.numbering > result->numbering)
            *result = p;
    }
    return !result->outer || inputs_are_uniform(t, n, *result, 0);
}

/* Retries with a constant input read as sample numbers. Other nodes may read it as plain data. */
static bool placement_with_numbered_constant(tracker *t, const node *n, placement *result)
{
    for (int slot = 0; slot < n->input_count; slot++) {
        const placement numbered = placement_of_constant(t, n->inputs[slot]);
        if (!numbered.outer)
            continue;
        placement *own = &t->placements[n->inputs[slot]->id];
        *own = numbered;
        const bool placed = placement_from_inputs(t, n, result);
        *own = (placement){0};
        if (placed)
            return true;
    }
    return false;
}

static bool keeps_samples_apart(tracker *t, const node *n)
{
    if (n->outputs[0]->elements) /* derived from shapes; checked where it is used */
        return true;
    placement p = {0};
    if (!placement_from_inputs(t, n, &p) && !placement_with_numbered_constant(t, n, &p))
        return false;
    if (!p.outer)
        p = placement_from_shared(t, n);
    for (int i = 0; i < n->output_count; i++) {
        if (i == 1 && (op_is_recurrent(n->op) || n->op == OP_RECURRENCE))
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
                        extents_text(v->shape, v->rank).text);
}

/* An input whose first axis cannot be the same batch axis as the other inputs', or NULL. */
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

/* In a batch, all inputs have the same first extent, even if the graph would let them differ. */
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
            return (independence){
                .obstacle =
                    arena_printf(a, "the output \"%s\" depends on the number or order of its rows",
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
