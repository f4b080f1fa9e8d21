/* Moves a Split or a scalar Gather (a pick) before a Transpose. Queries, keys and values from one
 * product then each get their own Transpose, which cancels against Attention's. */
#include "core/passes/rewrite.h"

static bool is_pick(const use *u)
{
    const node *n = u->node;
    return u->slot == 0 && (n->op == OP_SPLIT || (n->op == OP_GATHER && n->inputs[1]->rank == 0));
}

/* The permutation of the Transpose that makes `v`, if only picks read that; else NULL. */
static const int64_t *picked_permutation(const value *v)
{
    enum { MAX_PICKS = 3 };
    const node *transpose = producer_of(v, OP_TRANSPOSE);
    const attribute *order = transpose ? node_attribute(transpose, "perm", ATTRIBUTE_INTS) : NULL;
    if (!order || v->output_count || v->use_count > MAX_PICKS)
        return NULL;
    FOR_EACH_USE (u, v)
        if (!is_pick(u))
            return NULL;
    return order->data;
}

bool pick_before_transpose(builder *b, node *n)
{
    const value *x = n->op == OP_SPLIT || n->op == OP_GATHER ? n->inputs[0] : NULL;
    const int64_t *given = x && x->rank > 2 ? picked_permutation(x) : NULL;
    if (!given)
        return false;
    const int axis = node_axis(n, 0), source_axis = (int)given[axis];
    const bool drops_axis = n->op == OP_GATHER;
    int64_t order[QRT_MAX_RANK];
    for (int i = 0, count = 0; i < x->rank; i++)
        if (!drops_axis || i != axis)
            order[count++] = given[i] - (drops_axis && given[i] > source_axis);
    const attribute *parts = node_attribute(n, "num_outputs", ATTRIBUTE_INT);
    const node *picked =
        build_node(b, n->op, ATTRS(ATTR_INT("axis", source_axis), parts ? *parts : (attribute){0}),
                   VALUES(x->producer->inputs[0], node_input(n, 1)), NULL, n->output_count);
    /* All are built first, since replacing the last output that is read removes `n`. */
    value **results = ARENA_NEW(b->graph->arena, value *, n->output_count);
    for (int i = 0; picked && i < n->output_count; i++)
        results[i] = build_transpose(b, picked->outputs[i], order);
    for (int i = 0; picked && i < n->output_count; i++)
        replace_value(b, n->outputs[i], results[i]);
    return true;
}
