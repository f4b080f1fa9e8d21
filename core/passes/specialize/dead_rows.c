/* A classifier reads one position of the last layer. Working backwards from that pick, a node is
 * narrowed to that position if the node is row-wise and its consumers read no other position. An
 * Attention can narrow its queries, but needs every row of its keys and values. */
#include "core/passes/passes.h"
#include "core/passes/rewrite.h"
#include "core/passes/specialize/rows.h"

typedef struct narrowing {
    builder builder;
    arena *scratch;
    token_layout layout;
    bool *narrowed; /* by node id */
    value **picked; /* by value id: the picked row of each sample, [batch, 1, ...] */
    value *index;   /* the GatherRows index of the picked rows */
} narrowing;

static bool is_the_pick(const narrowing *w, const node *n)
{
    return n->op == OP_GATHER_ROWS && n->inputs[1] == w->index && has_rows(w->layout, n->inputs[0]);
}

static row_role role_of(const narrowing *w, const node *n, int slot)
{
    if (n->op == OP_ATTENTION)
        return slot == ATTENTION_Q ? ROLE_ROWS : ROLE_SHARED;
    return row_role_of(w->layout, n, slot);
}

static bool can_narrow(const narrowing *w, const node *n)
{
    if (n->op == OP_ATTENTION) {
        const value *bias = n->inputs[ATTENTION_BIAS];
        return has_rows(w->layout, n->outputs[0]) && (!bias || dim_is(bias->shape[2], 1));
    }
    if (!is_row_wise(w->layout, n))
        return false;
    for (int slot = 0; slot < n->input_count; slot++)
        if (row_role_of(w->layout, n, slot) == ROLE_POSITIONS)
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

/* Marks the nodes to narrow. Returns whether a matrix product is among them. */
static bool mark(const narrowing *w)
{
    bool gains = false;
    for (const node *n = w->builder.graph->last; n; n = n->previous) {
        w->narrowed[n->id] = can_narrow(w, n) && only_position_is_read(w, n);
        gains = gains || (w->narrowed[n->id] && op_is_product(n->op));
    }
    return gains;
}

static value *narrow(narrowing *w, value *v)
{
    if (!w->picked[v->id])
        w->picked[v->id] = BUILD(&w->builder, OP_GATHER_ROWS, v, w->index);
    return w->picked[v->id];
}

static void narrow_node(narrowing *w, const node *n)
{
    value **inputs = ARENA_NEW(w->scratch, value *, (size_t)n->input_count);
    for (int slot = 0; slot < n->input_count; slot++)
        inputs[slot] =
            role_of(w, n, slot) == ROLE_ROWS ? narrow(w, n->inputs[slot]) : n->inputs[slot];
    build_on_rows(&w->builder, n, inputs, w->picked);
}

static void rewrite(narrowing *w)
{
    builder *b = &w->builder;
    for (node *n = b->graph->first; n && b->status == QRT_OK; n = n->next) {
        b->before = n;
        b->name = n->name;
        if (w->narrowed[n->id])
            narrow_node(w, n);
        else if (is_the_pick(w, n) && w->picked[n->inputs[0]->id])
            graph_replace(b->graph, n->outputs[0], w->picked[n->inputs[0]->id]);
    }
    graph_sweep(b->graph);
}

qrt_status skip_dead_rows(graph *g, qrt_error *error)
{
    TRY(gather_picked_rows(g, error));
    const node *pick = g->last;
    while (pick && pick->op != OP_GATHER_ROWS)
        pick = pick->previous;
    if (!pick)
        return QRT_OK;
    narrowing w = {.builder = {.graph = g, .error = error},
                   .scratch = arena_create(g->arena),
                   .layout = {pick->inputs[0]->shape[0], pick->inputs[0]->shape[1]},
                   .index = pick->inputs[1]};
    w.narrowed = ARENA_NEW(w.scratch, bool, g->node_ids);
    w.picked = ARENA_NEW(w.scratch, value *, g->value_ids);
    if (mark(&w))
        rewrite(&w);
    arena_destroy(w.scratch);
    return w.builder.status;
}
