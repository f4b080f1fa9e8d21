#include "core/runtime/execute/execution_plan.h"

#include "core/base/order.h"
#include "core/ops/op.h"
#include "core/runtime/execute/late.h"

typedef struct partitioner {
    arena *arena, *scratch;
    const frozen_graph *frozen;
    const device *first, *cpu;
    bool cpu_wanted;         /* and not yet tried */
    const device **assigned; /* by node id */
} partitioner;

static bool claims(const partitioner *p, const device *d, const node *n)
{
    if (!d || !d->plugin)
        return false;
    const char *refusal =
        d->plugin->claim(d->handle, node_for_plugin(p->scratch, p->frozen, d->plugin, n, NULL));
    if (refusal)
        log_info("%s declines %s \"%s\": %s", d->name, op_row_of(n->op)->name, n->name, refusal);
    return !refusal;
}

static const device *open_cpu(arena *a)
{
    const device *opened = NULL;
    qrt_error why;
    if (device_open(a, "CPU", &opened, &why) != QRT_OK) {
        log_warning("%s", why.message);
        return NULL;
    }
    /* A request's profile may still name the device after AUTO has dropped this plan. */
    device *cpu = arena_copy(a, opened, sizeof *opened);
    cpu->name = "CPU";
    return cpu;
}

static const device *next_device(partitioner *p, const node *n)
{
    if (p->cpu_wanted)
        p->cpu = open_cpu(p->arena);
    p->cpu_wanted = false;
    return claims(p, p->cpu, n) ? p->cpu : reference_device();
}

static void assign(partitioner *p)
{
    FOR_EACH_NODE (n, p->frozen->graph) {
        if (op_has(n->op, TRAIT_VIEW))
            continue;
        if (p->frozen->prepares[n->id] || op_sizes_outputs(n->op))
            p->assigned[n->id] = reference_device();
        else
            p->assigned[n->id] = claims(p, p->first, n) ? p->first : next_device(p, n);
    }
}

typedef struct stage_maker {
    stage_list stages;
    size_t *of_node, *of_dim; /* by id: the stage that runs the node, or decides the late extent */
} stage_maker;

static size_t earliest_stage(const stage_maker *s, const frozen_graph *f, const node *n, size_t at)
{
    for (int i = 0; i < n->input_count; i++) {
        const node *source = n->inputs[i] ? storage_of(f, n->inputs[i])->producer : NULL;
        at = greatest_size(at, source ? s->of_node[source->id] : 0);
    }
    const dim_id_list *late = &f->nodes[n->id].late_dims;
    for (size_t i = 0; i < late->count; i++)
        at = greatest_size(at, s->of_dim[late->items[i]]);
    return at;
}

/* Each node joins the earliest stage of its device that comes no sooner than its inputs and its
 * extents. So the host prepares all masks and indices at the start, and a device's work stays in
 * one piece between the points at which extents are computed. */
static void add_stages(const partitioner *p, stage_maker *s, bool shape_only)
{
    const frozen_graph *f = p->frozen;
    size_t least = s->stages.count;
    LIST_PUSH(p->scratch, s->stages, (plan_stage){reference_device(), .shape_only = shape_only});
    FOR_EACH_NODE (n, f->graph) {
        const device *d = p->assigned[n->id];
        /* Again, since a formula may combine this node's extent with one that comes from data. */
        if (!shape_only && f->nodes[n->id].shape_only)
            spread_to_extents(f, n, s->of_node[n->id], s->of_dim);
        if (!d || f->nodes[n->id].shape_only != shape_only)
            continue;
        size_t at = earliest_stage(s, f, n, least);
        while (at < s->stages.count && s->stages.items[at].device != d)
            at++;
        if (at == s->stages.count)
            LIST_PUSH(p->scratch, s->stages, (plan_stage){d, .shape_only = shape_only});
        LIST_PUSH(p->arena, s->stages.items[at].nodes, n);
        s->of_node[n->id] = at;
        spread_to_extents(f, n, at, s->of_dim);
        if (n->op == OP_PACK)
            least = at;
    }
}

static stage_list form_stages(const partitioner *p)
{
    stage_maker s = {.of_node = ARENA_NEW(p->scratch, size_t, p->frozen->graph->node_ids),
                     .of_dim = ARENA_NEW(p->scratch, size_t, p->frozen->dim_count)};
    add_stages(p, &s, true);
    add_stages(p, &s, false);
    stage_list stages = {0};
    for (size_t i = 0; i < s.stages.count; i++)
        if (s.stages.items[i].nodes.count)
            LIST_PUSH(p->arena, stages, s.stages.items[i]);
    return stages;
}

static bool has_product(const plan_stage *s)
{
    for (size_t i = 0; i < s->nodes.count; i++)
        if (op_is_product(s->nodes.items[i]->op))
            return true;
    return false;
}

/* An op that touches each element once costs the host no more than the copy to a device would. So a
 * device with its own memory gives back any stage with no product, unless no other has work. */
static bool give_back_islands(partitioner *p, stage_list stages)
{
    size_t working = 0;
    for (size_t i = 0; i < stages.count; i++) {
        const plan_stage *s = &stages.items[i];
        bool works = false;
        for (size_t j = 0; j < s->nodes.count; j++)
            works = works || !p->frozen->prepares[s->nodes.items[j]->id];
        working += works;
    }
    bool changed = false;
    for (size_t i = 0; working > 1 && i < stages.count; i++) {
        const plan_stage *s = &stages.items[i];
        if (!has_own_memory(s->device) || has_product(s))
            continue;
        log_info("%s gives back %zu nodes from \"%s\" on: too little work to pay for the copies",
                 s->device->name, s->nodes.count, s->nodes.items[0]->name);
        for (size_t j = 0; j < s->nodes.count; j++)
            p->assigned[s->nodes.items[j]->id] = next_device(p, s->nodes.items[j]);
        changed = true;
    }
    return changed;
}

stage_list partition_graph(arena *a, const frozen_graph *f, const device *first, bool use_cpu)
{
    partitioner p = {.arena = a, .scratch = arena_create(a), .frozen = f, .first = first};
    p.cpu_wanted = use_cpu && first->plugin && strcmp(first->name, "CPU") != 0;
    p.assigned = ARENA_NEW(p.scratch, const device *, f->graph->node_ids);
    assign(&p);
    stage_list stages = form_stages(&p);
    if (use_cpu && give_back_islands(&p, stages))
        stages = form_stages(&p);
    arena_destroy(p.scratch);
    return stages;
}
