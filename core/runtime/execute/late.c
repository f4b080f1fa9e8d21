#include "core/runtime/execute/late.h"

#include "core/base/order.h"
#include "core/ops/op.h"

typedef struct finder {
    arena *arena;
    frozen_graph *frozen;
    size_t *position;   /* by node id, from 1 */
    bool *is_given;     /* by dim id: an input has this extent */
    bool *is_lost;      /* by dim id: has a computed symbol whose node was dead code */
    const node **asked; /* by dim id: the latest node whose late_dims list it */
} finder;

static void find_deciders_of_symbols(const finder *w)
{
    const graph *g = w->frozen->graph;
    for (size_t i = 0; i < g->inputs.count; i++)
        for (int axis = 0; axis < g->inputs.items[i]->rank; axis++)
            w->is_given[g->inputs.items[i]->shape[axis]->id] = true;
    size_t count = 0;
    FOR_EACH_NODE (n, g) {
        w->position[n->id] = ++count;
        const attribute *extents = node_attribute(n, "extents", ATTRIBUTE_DIMS);
        for (size_t i = 0; extents && i < extents->count; i++) {
            const dim *d = ((const dim *const *)extents->data)[i];
            if (d->kind == DIM_SYMBOL && !w->is_given[d->id] && !w->frozen->decider[d->id])
                w->frozen->decider[d->id] = n;
        }
    }
}

static const node *later(const finder *w, const node *a, const node *b)
{
    return !a || (b && w->position[b->id] > w->position[a->id]) ? b : a;
}

static void find_deciders_of_expressions(const finder *w)
{
    frozen_graph *f = w->frozen;
    for (size_t id = 0; id < f->dim_count; id++) {
        const dim *d = f->graph->dims->all.items[id];
        if (d->left) {
            f->decider[id] = later(w, f->decider[d->left->id], f->decider[d->right->id]);
            w->is_lost[id] = w->is_lost[d->left->id] || w->is_lost[d->right->id];
        } else {
            w->is_lost[id] = d->computed && !f->decider[id] && !w->is_given[id];
        }
        if (w->is_lost[id])
            f->decider[id] = NULL;
        else if (f->decider[id])
            LIST_PUSH(w->arena, f->nodes[f->decider[id]->id].decides, d->id);
    }
}

static void set_late_constraints_apart(const finder *w)
{
    frozen_graph *f = w->frozen;
    const dim_id_list sizes = f->sizes;
    const check_list checks = f->checks;
    f->sizes = (dim_id_list){0};
    f->checks = (check_list){0};
    for (size_t i = 0; i < sizes.count; i++)
        LIST_PUSH(w->arena, *(f->decider[sizes.items[i]] ? &f->late_sizes : &f->sizes),
                  sizes.items[i]);
    for (size_t i = 0; i < checks.count; i++) {
        const qrt_dim left = checks.items[i].left->id, right = checks.items[i].right->id;
        if (!w->is_lost[left] && !w->is_lost[right])
            LIST_PUSH(w->arena,
                      *(f->decider[left] || f->decider[right] ? &f->late_checks : &f->checks),
                      checks.items[i]);
    }
}

static void note_dim(const finder *w, const node *n, qrt_dim id)
{
    const node *decider = w->frozen->decider[id];
    if (!decider || decider == n || w->asked[id] == n)
        return;
    w->asked[id] = n;
    LIST_PUSH(w->arena, w->frozen->nodes[n->id].late_dims, id);
}

static void note_value(const finder *w, const node *n, const value *v)
{
    if (!v)
        return;
    for (int axis = 0; axis < v->rank; axis++)
        note_dim(w, n, v->shape[axis]->id);
    note_dim(w, n, w->frozen->values[v->id].count);
    note_dim(w, n, w->frozen->values[storage_of(w->frozen, v)->id].count);
}

static void note_node(const finder *w, const node *n)
{
    for (int i = 0; i < n->input_count; i++)
        note_value(w, n, n->inputs[i]);
    for (int i = 0; i < n->output_count; i++) {
        value_facts *facts = &w->frozen->values[n->outputs[i]->id];
        note_value(w, n, n->outputs[i]);
        facts->late = facts->storage == n->outputs[i] &&
                      (op_sizes_outputs(n->op) || w->frozen->decider[facts->count]);
    }
    for (size_t i = 0; i < n->attributes.count; i++) {
        const attribute *a = &n->attributes.items[i];
        for (size_t k = 0; a->kind == ATTRIBUTE_DIMS && k < a->count; k++)
            note_dim(w, n, ((const dim *const *)a->data)[k]->id);
    }
}

bool is_late_output(const frozen_graph *f, const value *v)
{
    bool late = f->values[storage_of(f, v)->id].late;
    for (int axis = 0; axis < v->rank; axis++)
        late = late || f->decider[v->shape[axis]->id];
    return late;
}

void find_late_extents(arena *a, frozen_graph *f)
{
    const graph *g = f->graph;
    f->decider = ARENA_NEW(a, const node *, f->dim_count);
    arena *scratch = arena_create(a);
    const finder w = {a,
                      f,
                      ARENA_NEW(scratch, size_t, g->node_ids),
                      ARENA_NEW(scratch, bool, f->dim_count),
                      ARENA_NEW(scratch, bool, f->dim_count),
                      ARENA_NEW(scratch, const node *, f->dim_count)};
    find_deciders_of_symbols(&w);
    find_deciders_of_expressions(&w);
    set_late_constraints_apart(&w);
    FOR_EACH_NODE (n, g)
        note_node(&w, n);
    /* Such an output has no memory yet when its storage is written. */
    for (size_t i = 0; i < g->outputs.count; i++) {
        const value *v = g->outputs.items[i].value, *storage = storage_of(f, v);
        f->values[storage->id].late |= storage->producer && is_late_output(f, v);
    }
    arena_destroy(scratch);
}

void spread_to_extents(const frozen_graph *f, const node *n, size_t number, size_t *by_dim)
{
    const dim_id_list *decides = &f->nodes[n->id].decides;
    for (size_t i = 0; i < decides->count; i++) {
        const dim *d = f->graph->dims->all.items[decides->items[i]];
        by_dim[d->id] = d->left ? greatest_size(by_dim[d->left->id], by_dim[d->right->id]) : number;
    }
}

/* ---- Shape-only work ---- */

/* `from_data` is by dim id. A graph output is excluded, since each request has its own copy. */
static bool is_shape_only(const frozen_graph *f, const node *n, const size_t *from_data,
                          const bool *is_output)
{
    for (int i = 0; i < n->input_count; i++) {
        const value *v = n->inputs[i];
        if (v && !v->data && !(v->producer && f->nodes[v->producer->id].shape_only))
            return false;
    }
    const dim_id_list *late = &f->nodes[n->id].late_dims;
    for (size_t i = 0; i < late->count; i++)
        if (from_data[late->items[i]])
            return false;
    for (int i = 0; i < n->output_count; i++)
        if (is_output[n->outputs[i]->id])
            return false;
    return !op_has(n->op, TRAIT_RANDOM) && node_bodies(n).count == 0;
}

void find_shape_only_nodes(arena *a, frozen_graph *f)
{
    const graph *g = f->graph;
    arena *scratch = arena_create(a);
    size_t *from_data = ARENA_NEW(scratch, size_t, f->dim_count);
    bool *is_output = ARENA_NEW(scratch, bool, g->value_ids);
    for (size_t i = 0; i < g->outputs.count; i++)
        is_output[storage_of(f, g->outputs.items[i].value)->id] = true;
    /* After a Pack, any shape may have its count of tokens. */
    for (const node *n = g->first; n && n->op != OP_PACK; n = n->next) {
        f->nodes[n->id].shape_only = is_shape_only(f, n, from_data, is_output);
        spread_to_extents(f, n, !f->nodes[n->id].shape_only, from_data);
    }
    arena_destroy(scratch);
}
