/* A pick is Gather(x, position, axis = 1) or the equivalent Slice: one row of each sample. */
#include "core/passes/rewrite.h"
#include "core/passes/specialize/rows.h"

/* Whether `n` selects one constant position along the second axis of its input. */
static bool picks_position(const node *n, int64_t *position)
{
    const value *x = n->input_count ? n->inputs[0] : NULL;
    if (!x || x->rank < 3 || !x->producer || dim_is(x->shape[1], 1))
        return false;
    double first = 0;
    bool gathers = n->op == OP_GATHER && node_axis(n, 0) == 1 && is_scalar(n->inputs[1], &first);
    bool slices = n->op == OP_SLICE && is_only_axis(node_input(n, SLICE_AXES), x->rank, 1) &&
                  is_number(n->inputs[1], 0) && is_number(n->inputs[2], 1) &&
                  (!node_input(n, SLICE_STEPS) || is_number(n->inputs[SLICE_STEPS], 1));
    if ((!gathers && !slices) || first > INT32_MAX || first < INT32_MIN)
        return false;
    *position = (int64_t)first;
    return true;
}

/* Row b * sequence + position, for each sample b. A negative position counts from the end. */
static value *build_index(builder *b, token_layout layout, int64_t position)
{
    graph *g = b->graph;
    const dim *offset = dim_constant(g->dims, position);
    if (position < 0)
        offset = dim_add(layout.sequence, offset);
    value *samples = BUILD(b, OP_RANGE, graph_scalar(g, QRT_I32, 0),
                           build_dim(b, layout.batch, QRT_I32), graph_scalar(g, QRT_I32, 1));
    value *rows = BUILD(b, OP_MUL, samples, build_dim(b, layout.sequence, QRT_I32));
    if (position)
        rows = BUILD(b, OP_ADD, rows, build_dim(b, offset, QRT_I32));
    return build_reshape(b, rows, (const dim *[]){layout.batch, dim_constant(g->dims, 1)}, 2);
}

static void replace_pick(builder *b, node *n, int64_t position)
{
    value *x = n->inputs[0];
    token_layout layout = {x->shape[0], x->shape[1]};
    const dim *needed = dim_constant(b->graph->dims, position < 0 ? -position : position + 1);
    if (!dim_require_at_most(dim_mul(layout.batch, layout.sequence),
                             dim_constant(b->graph->dims, INT32_MAX), "a 32-bit index of tokens") ||
        !dim_require_at_most(needed, layout.sequence, "the token that the model reads"))
        return;
    b->before = b->graph->first;
    b->name = "picked rows";
    value *index = build_index(b, layout, position);
    b->before = n;
    b->name = n->name;
    value *picked = n->outputs[0];
    replace_value(
        b, picked,
        build_reshape(b, BUILD(b, OP_GATHER_ROWS, x, index), picked->shape, picked->rank));
}

qrt_status gather_picked_rows(graph *g, qrt_error *error)
{
    builder b = {.graph = g, .error = error};
    bool after_attention = false;
    bool changed = false;
    FOR_EACH_NODE (n, g) {
        int64_t position = 0;
        after_attention = after_attention || n->op == OP_ATTENTION;
        if (after_attention && picks_position(n, &position)) {
            replace_pick(&b, n, position);
            changed = true;
        }
    }
    TRY(b.status);
    if (!changed)
        return QRT_OK;
    merge_duplicates(g);
    return graph_infer(g, error);
}
