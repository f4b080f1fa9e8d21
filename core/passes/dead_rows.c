/* A classifier reads one position of the last layer. Going back from there, a node is needed at
 * that position alone if it is row-wise and all its readers need only that. Attention passes the
 * need on to its queries, and needs every row of its keys and values. */
#include "core/passes/passes.h"
#include "core/passes/rewrite.h"
#include "core/passes/rows.h"

typedef struct narrowing {
    builder builder;
    arena *scratch;
    row_grid grid;
    int64_t position; /* negative from the end */
    bool *narrowed;   /* by node id */
    value **narrow;   /* by value id: its [batch, 1, ...] counterpart */
    value *index;
} narrowing;

/* Whether `n` takes one constant position out of a tensor's second axis. */
static bool picks_position(const node *n, int64_t *position)
{
    const value *x = n->input_count ? n->inputs[0] : NULL;
    if (!x || x->rank < 3 || !x->producer || dim_is(x->shape[1], 1))
        return false;
    double first = 0;
    double end = 0;
    double step = 1;
    bool gathers = n->op == OP_GATHER && node_axis(n, 0) == 1 && is_scalar(n->inputs[1], &first);
    bool slices = n->op == OP_SLICE && is_only_axis(node_input(n, 3), x->rank, 1) &&
                  is_scalar(n->inputs[1], &first) && is_scalar(n->inputs[2], &end) &&
                  (!node_input(n, 4) || is_scalar(n->inputs[4], &step)) && step == 1 &&
                  first == 0 && end == 1;
    if ((!gathers && !slices) || first > INT32_MAX || first < INT32_MIN)
        return false;
    *position = (int64_t)first;
    return true;
}

static bool is_the_pick(const narrowing *w, const node *n)
{
    int64_t position = 0;
    return picks_position(n, &position) && position == w->position &&
           has_rows(w->grid, n->inputs[0]);
}

static row_role role_of(const narrowing *w, const node *n, int slot)
{
    if (n->op == OP_ATTENTION)
        return slot == ATTENTION_Q ? ROLE_ROWS : ROLE_SHARED;
    return row_role_of(w->grid, n, slot);
}

static bool can_narrow(const narrowing *w, const node *n)
{
    if (n->op == OP_ATTENTION) {
        const value *bias = n->inputs[ATTENTION_BIAS];
        return has_rows(w->grid, n->outputs[0]) && (!bias || dim_is(bias->shape[2], 1));
    }
    if (!is_row_wise(w->grid, n))
        return false;
    for (int slot = 0; slot < n->input_count; slot++)
        if (row_role_of(w->grid, n, slot) == ROLE_POSITIONS)
            return false;
    return true;
}

static bool only_position_is_read(const narrowing *w, const node *n)
{
    for (int i = 0; i < n->output_count; i++) {
        if (n->outputs[i]->output_count)
            return false;
        FOR_EACH_USE (u, n->outputs[i]) {
            bool passes_on = w->narrowed[u->node->id] && role_of(w, u->node, u->slot) == ROLE_ROWS;
            if (!passes_on && !is_the_pick(w, u->node))
                return false;
        }
    }
    return true;
}

/* Returns whether any product is among the nodes that can be narrowed. */
static bool mark(const narrowing *w)
{
    bool gains = false;
    for (const node *n = w->builder.graph->last; n; n = n->previous) {
        w->narrowed[n->id] = can_narrow(w, n) && only_position_is_read(w, n);
        gains = gains || (w->narrowed[n->id] && op_is_product(n->op));
    }
    return gains;
}

/* Row b * sequence + position, for each sample b. */
static value *build_index(narrowing *w)
{
    builder *b = &w->builder;
    graph *g = b->graph;
    const dim *position = dim_constant(g->dims, w->position);
    const dim *one = dim_constant(g->dims, 1);
    if (w->position < 0)
        position = dim_add(w->grid.sequence, position);
    value *samples = BUILD(b, OP_RANGE, graph_scalar(g, QRT_I32, 0),
                           build_dim(b, w->grid.batch, QRT_I32), graph_scalar(g, QRT_I32, 1));
    value *rows = BUILD(b, OP_MUL, samples, build_dim(b, w->grid.sequence, QRT_I32));
    if (w->position)
        rows = BUILD(b, OP_ADD, rows, build_dim(b, position, QRT_I32));
    return build_reshape(b, rows, (const dim *[]){w->grid.batch, one}, 2);
}

static value *narrow(narrowing *w, value *v)
{
    if (!w->narrow[v->id])
        w->narrow[v->id] = BUILD(&w->builder, OP_GATHER_ROWS, v, w->index);
    return w->narrow[v->id];
}

static void narrow_node(narrowing *w, const node *n)
{
    value **inputs = ARENA_NEW(w->scratch, value *, (size_t)n->input_count);
    for (int slot = 0; slot < n->input_count; slot++)
        inputs[slot] =
            role_of(w, n, slot) == ROLE_ROWS ? narrow(w, n->inputs[slot]) : n->inputs[slot];
    build_on_rows(&w->builder, n, inputs, w->narrow);
}

static void rewrite(narrowing *w)
{
    builder *b = &w->builder;
    graph *g = b->graph;
    uint32_t old_nodes = g->node_ids;
    b->before = g->first;
    b->name = "picked rows";
    w->index = build_index(w);
    for (node *n = g->first; n && b->status == QRT_OK; n = n->next) {
        b->before = n;
        b->name = n->name;
        if (n->id < old_nodes && w->narrowed[n->id])
            narrow_node(w, n);
        if (n->id >= old_nodes || !is_the_pick(w, n) || !w->narrowed[n->inputs[0]->producer->id])
            continue;
        value *picked = n->outputs[0];
        graph_replace(g, picked,
                      build_reshape(b, narrow(w, n->inputs[0]), picked->shape, picked->rank));
    }
    graph_sweep(g);
}

qrt_status skip_dead_rows(graph *g, qrt_error *error)
{
    narrowing w = {.builder = {.graph = g, .error = error}};
    const node *pick = g->last;
    while (pick && !picks_position(pick, &w.position))
        pick = pick->previous;
    if (!pick)
        return QRT_OK;
    w.grid = (row_grid){pick->inputs[0]->shape[0], pick->inputs[0]->shape[1]};
    w.scratch = arena_create(g->arena);
    w.narrowed = ARENA_NEW(w.scratch, bool, g->node_ids);
    w.narrow = ARENA_NEW(w.scratch, value *, g->value_ids);
    const dim *needed = dim_constant(g->dims, w.position < 0 ? -w.position : w.position + 1);
    if (mark(&w) && dim_require_at_most(needed, w.grid.sequence, "the token that the model reads"))
        rewrite(&w);
    arena_destroy(w.scratch);
    TRY(w.builder.status);
    return graph_infer(g, error);
}
