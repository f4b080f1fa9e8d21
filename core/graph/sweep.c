/* Dead code. A node is live if its outputs are read, or if it computes an extent that a live node
 * has in a shape or an attribute. */
#include "core/graph/graph.h"

typedef struct extent_marks {
    arena *arena;
    bool *used; /* by dim id */
    LIST(const dim *) stack;
} extent_marks;

static bool outputs_are_read(const node *n)
{
    for (int i = 0; i < n->output_count; i++)
        if (n->outputs[i]->use_count || n->outputs[i]->output_count)
            return true;
    return false;
}

bool node_is_unused(const node *n)
{
    return !outputs_are_read(n) && !op_sizes_outputs(n->op);
}

static void mark(extent_marks *m, const dim *d)
{
    if (!d || !d->computed || m->used[d->id])
        return;
    m->used[d->id] = true;
    LIST_PUSH(m->arena, m->stack, d);
}

static void mark_extents_of(extent_marks *m, const node *n)
{
    for (int i = 0; i < n->output_count; i++)
        for (int axis = 0; axis < n->outputs[i]->rank; axis++)
            mark(m, n->outputs[i]->shape[axis]);
    for (size_t i = 0; i < n->attributes.count; i++) {
        const attribute *a = &n->attributes.items[i];
        for (size_t k = 0; a->kind == ATTRIBUTE_DIMS && k < a->count; k++)
            mark(m, ((const dim *const *)a->data)[k]);
    }
    while (m->stack.count) {
        const dim *d = m->stack.items[--m->stack.count];
        mark(m, d->left);
        mark(m, d->right);
        mark(m, d->substitute);
    }
}

static bool computes_used_extent(const extent_marks *m, const node *n)
{
    const attribute *extents = m->used ? node_attribute(n, "extents", ATTRIBUTE_DIMS) : NULL;
    for (size_t i = 0; extents && i < extents->count; i++)
        if (m->used[((const dim *const *)extents->data)[i]->id])
            return true;
    return false;
}

void graph_sweep(graph *g)
{
    extent_marks m = {0};
    if (g->dims->has_computed) {
        m.arena = arena_create(g->arena);
        m.used = ARENA_NEW(m.arena, bool, g->dims->all.count);
    }
    for (node *n = g->last; n; n = n->previous) {
        if (!outputs_are_read(n) && !computes_used_extent(&m, n))
            graph_remove_node(g, n);
        else if (m.used)
            mark_extents_of(&m, n);
    }
    arena_destroy(m.arena);
}
