/* A detector picks each class's column from its scores. Every such Gather reads one element from
 * each of the matrix's cache lines, so it is cheaper to transpose once and pick rows. */
#include "core/passes/rewrite.h"

enum { FEWEST_PICKS = 8 };

static bool picks_column(const node *n, const value *x)
{
    return n->op == OP_GATHER && n->inputs[0] == x && x->rank > 1 && n->inputs[1]->rank == 0 &&
           node_axis(n, 0) == x->rank - 1;
}

bool transpose_columns(builder *b, node *n)
{
    if (n->op != OP_GATHER || !picks_column(n, n->inputs[0]))
        return false;
    value *x = n->inputs[0];
    const int64_t columns = dim_fixed(x->shape[x->rank - 1]);
    int count = 0;
    FOR_EACH_USE (u, x)
        count += picks_column(u->node, x);
    if (count < FEWEST_PICKS || columns < 0 || count < columns / 2)
        return false;
    node **picks = ARENA_NEW(b->graph->arena, node *, count);
    count = 0;
    FOR_EACH_USE (u, x)
        if (picks_column(u->node, x))
            picks[count++] = u->node;
    int64_t order[QRT_MAX_RANK];
    for (int i = 0; i < x->rank; i++)
        order[i] = (i ? i : x->rank) - 1;
    /* merge_duplicates leaves the first of these Transposes. */
    for (int i = 0; i < count && b->status == QRT_OK; i++) {
        b->before = picks[i];
        node_set_input(picks[i], 0, build_transpose(b, x, order));
        node_set_attribute(b->graph, picks[i], ATTR_INT("axis", 0));
    }
    return true;
}
