#include "core/runtime/execute/late_steps.h"

#include "core/base/order.h"
#include "core/runtime/execute/late.h"

/* By dim id: the step, counted from 1, after which the extent is known; 0 if it is not late. Steps
 * may be in another order than their nodes, so this need not be the step of the dim's decider. */
static size_t *find_deciding_steps(arena *a, const execution_plan *p)
{
    const frozen_graph *f = p->frozen;
    size_t *step_of = ARENA_NEW(a, size_t, f->graph->node_ids);
    size_t *known_after = ARENA_NEW(a, size_t, f->dim_count);
    for (size_t i = 0; i < p->steps.count; i++)
        step_of[p->steps.items[i].nodes[0]->id] = i + 1;
    FOR_EACH_NODE (n, f->graph)
        spread_to_extents(f, n, step_of[n->id], known_after);
    return known_after;
}

static void add_constraints(arena *a, execution_plan *p, const size_t *known_after)
{
    const frozen_graph *f = p->frozen;
    step *steps = p->steps.items;
    for (size_t id = 0; id < f->dim_count; id++)
        if (known_after[id])
            LIST_PUSH(a, steps[known_after[id] - 1].decides, (qrt_dim)id);
    for (size_t i = 0; i < f->late_sizes.count; i++) {
        const qrt_dim size = f->late_sizes.items[i];
        LIST_PUSH(a, steps[known_after[size] - 1].sizes, size);
    }
    for (size_t i = 0; i < f->late_checks.count; i++) {
        const dim_check check = f->late_checks.items[i];
        const size_t after =
            greatest_size(known_after[check.left->id], known_after[check.right->id]);
        LIST_PUSH(a, steps[after - 1].checks, check);
    }
    FOR_EACH_NODE (n, f->graph) {
        for (int i = 0; i < n->output_count; i++) {
            const value_facts *facts = &f->values[n->outputs[i]->id];
            if (facts->late && known_after[facts->count] && !n->outputs[i]->rank_varies)
                LIST_PUSH(a, steps[known_after[facts->count] - 1].large_tensors, n->outputs[i]);
        }
    }
}

qrt_status plan_late_steps(arena *a, execution_plan *p, qrt_error *error)
{
    const frozen_graph *f = p->frozen;
    arena *scratch = arena_create(a);
    const size_t *known_after = find_deciding_steps(scratch, p);
    size_t *listed_in = ARENA_NEW(scratch, size_t, f->dim_count);
    add_constraints(a, p, known_after);
    for (size_t i = 0; i < p->steps.count; i++) {
        step *s = &p->steps.items[i];
        for (size_t j = 0; j < s->node_count; j++) {
            const dim_id_list *used = &f->nodes[s->nodes[j]->id].late_dims;
            for (size_t k = 0; k < used->count; k++) {
                const qrt_dim id = used->items[k];
                if (known_after[id] > i)
                    return FAIL(error, QRT_UNSUPPORTED,
                                "%s: \"%s\" needs an extent that is computed after it",
                                f->graph->source, s->nodes[j]->name);
                if (s->device->plugin && listed_in[id] != i + 1)
                    LIST_PUSH(a, s->late_dims, id);
                listed_in[id] = i + 1;
            }
        }
    }
    arena_destroy(scratch);
    return QRT_OK;
}
