/* Replaces a chain of copies that only rearrange whole rows of one tensor with a GatherRows. Swin
 * pads, rolls and cuts an image into windows with up to eight such copies, twice in each block.
 *
 * The index comes from running the same chain on the rows' numbers. It is small, and depends only
 * on shapes. */
#include "core/passes/passes.h"
#include "core/passes/rewrite.h"

/* An index costs as much as copying a row of fewer elements. */
enum { LEAST_ROW_WIDTH = 32 };

enum { NO_ROW = -1 }; /* the index for which GatherRows gives zeros */

/* What is known of a value whose last axis is one or more rows of `source`, or of zeros. */
typedef struct moved {
    value *source; /* NULL if the value is no such thing */
    int copies;    /* the most that any row has been through */
    value *index;  /* once built: like the value, with one int32 in place of each row */
} moved;

static int64_t width_of(const value *v)
{
    return v->rank > 1 ? dim_fixed(v->shape[v->rank - 1]) : -1;
}

/* How many of the node's first inputs it takes rows from; 0 if it does more than move rows. */
static int moved_inputs(const graph *g, const node *n)
{
    if (n->output_count != 1 || !n->input_count || n->outputs[0]->type != QRT_F32)
        return 0;
    for (int slot = 0; slot < n->input_count; slot++)
        if (n->input_quant[slot])
            return 0;
    if (n->op == OP_CONCAT)
        return n->input_count;
    if (n->op != OP_SLICE && n->op != OP_PAD && !is_layout(n))
        return 0;
    if (op_has(n->op, TRAIT_VIEW))
        return 1;
    const value *x = n->inputs[0], *filling = n->op == OP_PAD ? node_input(n, PAD_FILLING) : NULL;
    return x->rank > 1 && width_of(x) == width_of(n->outputs[0]) &&
           axis_through(g, n, 0, x->rank - 1) == x->rank - 1 && (!filling || is_number(filling, 0));
}

/* Ops along the last axis do not count: a device may well do them in place. */
static bool counts_as_copy(const node *n)
{
    const int last = n->inputs[0]->rank - 1;
    if (n->op == OP_SLICE)
        return !is_only_axis(node_input(n, SLICE_AXES), last + 1, last);
    return n->op == OP_CONCAT ? node_axis(n, 0) != last : !op_has(n->op, TRAIT_VIEW);
}

/* Whether `v` is a Conv's result whose channels are on their way to the pixels of a ConvTranspose.
 * A device interleaves and crops those as it stores them. */
static bool holds_phases(const value *v)
{
    const value *whole = v;
    while (is_layout(whole->producer))
        whole = whole->producer->inputs[0];
    return producer_of(whole, OP_CONV) && v->rank > whole->rank;
}

static moved follow(const graph *g, const node *n, const moved *known)
{
    moved result = {0};
    for (int slot = 0, count = moved_inputs(g, n); slot < count; slot++) {
        const moved *input = &known[n->inputs[slot]->id];
        value *source = input->source ? input->source : n->inputs[slot];
        if (source->data || width_of(source) < LEAST_ROW_WIDTH || width_of(n->outputs[0]) < 1 ||
            width_of(n->outputs[0]) % width_of(source) || (slot && source != result.source))
            return (moved){0};
        result.source = source;
        result.copies = input->copies > result.copies ? input->copies : result.copies;
    }
    result.copies += result.source && counts_as_copy(n) && !holds_phases(result.source);
    return result;
}

static const dim *row_count(graph *g, const value *v, const value *source)
{
    return dim_mul(dim_product(g->dims, v->shape, v->rank - 1),
                   dim_constant(g->dims, width_of(v) / width_of(source)));
}

/* Reshapes `index` to the shape of `v`, with one element for each row of `source`. */
static value *shaped_like(builder *b, value *index, const value *v, const value *source)
{
    const dim *shape[QRT_MAX_RANK];
    memcpy(shape, v->shape, (size_t)v->rank * sizeof *shape);
    shape[v->rank - 1] = dim_constant(b->graph->dims, width_of(v) / width_of(source));
    return build_reshape(b, index, shape, v->rank);
}

static value *row_numbers(builder *b, const value *source)
{
    graph *g = b->graph;
    value *count = build_dim(b, row_count(g, source, source), QRT_I32);
    value *all =
        BUILD(b, OP_RANGE, graph_scalar(g, QRT_I32, 0), count, graph_scalar(g, QRT_I32, 1));
    return shaped_like(b, all, source, source);
}

/* Repeats `n` on the indices of its inputs. */
static value *build_index(builder *b, const node *n, const moved *known)
{
    graph *g = b->graph;
    const value *result = n->outputs[0], *source = known[result->id].source;
    const int count = n->op == OP_PAD ? PAD_INPUTS : n->input_count;
    value **inputs = ARENA_NEW(g->arena, value *, count);
    memcpy(inputs, n->inputs, (size_t)n->input_count * sizeof *inputs);
    for (int slot = 0; slot < moved_inputs(g, n); slot++)
        inputs[slot] =
            inputs[slot] == source ? row_numbers(b, source) : known[inputs[slot]->id].index;
    if (op_has(n->op, TRAIT_VIEW))
        return shaped_like(b, inputs[0], result, source);
    if (n->op == OP_PAD) {
        inputs[PAD_FILLING] = graph_scalar(g, QRT_I32, NO_ROW);
        return build(b, OP_PAD, ATTRS(ATTR_TEXT("mode", node_text(n, "mode", "constant"))), inputs,
                     count);
    }
    const node *copy = build_like(b, n, inputs);
    return copy ? copy->outputs[0] : inputs[0];
}

static bool ends_chain(const value *v, const moved *known)
{
    FOR_EACH_USE (u, v)
        if (!known[u->node->outputs[0]->id].source)
            return true;
    return v->output_count > 0;
}

static value *build_gather(builder *b, const value *v, const moved *m)
{
    graph *g = b->graph;
    const dim *one = dim_constant(g->dims, 1), *width = m->source->shape[m->source->rank - 1];
    value *rows = build_reshape(b, m->source,
                                (const dim *[]){one, row_count(g, m->source, m->source), width}, 3);
    value *index = build_reshape(b, m->index, (const dim *[]){one, row_count(g, v, m->source)}, 2);
    return build_reshape(b, BUILD(b, OP_GATHER_ROWS, rows, index), v->shape, v->rank);
}

typedef struct replacement {
    value *old, *made;
} replacement;

qrt_status gather_moved_rows(graph *g, qrt_error *error)
{
    moved *known = ARENA_NEW(g->arena, moved, g->value_ids);
    LIST(node *) movers = {0};
    FOR_EACH_NODE (n, g) {
        const moved m = follow(g, n, known);
        if (m.source) {
            known[n->outputs[0]->id] = m;
            LIST_PUSH(g->arena, movers, n);
        }
    }
    /* Backwards, so that a node's readers have said whether they need its index. */
    bool *is_end = ARENA_NEW(g->arena, bool, movers.count);
    bool *needed = ARENA_NEW(g->arena, bool, g->value_ids);
    for (size_t i = movers.count; i-- > 0;) {
        const node *n = movers.items[i];
        const value *v = n->outputs[0];
        is_end[i] = known[v->id].copies > 1 && ends_chain(v, known);
        needed[v->id] |= is_end[i];
        for (int slot = 0; needed[v->id] && slot < moved_inputs(g, n); slot++)
            needed[n->inputs[slot]->id] = true;
    }
    builder b = {.graph = g, .error = error};
    LIST(replacement) replacements = {0};
    for (size_t i = 0; i < movers.count; i++) {
        node *n = b.before = movers.items[i];
        value *v = n->outputs[0];
        b.name = n->name;
        if (needed[v->id])
            known[v->id].index = build_index(&b, n, known);
        if (is_end[i])
            LIST_PUSH(g->arena, replacements, (replacement){v, build_gather(&b, v, &known[v->id])});
        TRY(b.status);
    }
    for (size_t i = replacements.count; i-- > 0;)
        replace_value(&b, replacements.items[i].old, replacements.items[i].made);
    if (!replacements.count)
        return QRT_OK;
    merge_duplicates(g);
    return graph_infer(g, error);
}
