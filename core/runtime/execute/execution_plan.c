#include "core/runtime/execute/execution_plan.h"

#include "core/base/order.h"
#include "core/ops/op.h"
#include "core/runtime/devices/loader.h"
#include "core/runtime/execute/late_steps.h"

/* Facts about each storage, by value id. Steps are counted from 1 here, so that 0 is "none". */
typedef struct traffic {
    size_t writer, last_reader;
    bool leaves_device; /* another device reads it */
    bool is_output;
} traffic;

typedef struct planning {
    arena *arena;
    const frozen_graph *frozen;
    execution_plan *plan;
    traffic *traffic;
    size_t *listed_in; /* by value id: the latest step whose buffers include it */
    int32_t *buffer_of;
} planning;

static const value *variable_input(const frozen_graph *f, const node *n, int slot)
{
    const value *storage = n->inputs[slot] ? storage_of(f, n->inputs[slot]) : NULL;
    return storage && !storage->data ? storage : NULL;
}

/* ---- Steps and spaces ---- */

static size_t space_for(planning *p, const device *d)
{
    const device *owner = d && has_own_memory(d) ? d : NULL;
    for (size_t i = 0; i < p->plan->spaces.count; i++)
        if (p->plan->spaces.items[i].device == owner)
            return i;
    space s = {.device = owner,
               .block_of = ARENA_NEW(p->arena, size_t, p->frozen->graph->value_ids)};
    LIST_PUSH(p->arena, p->plan->spaces, s);
    return p->plan->spaces.count - 1;
}

static void add_steps(planning *p, stage_list stages)
{
    space_for(p, NULL);
    for (size_t i = 0; i < stages.count; i++) {
        const plan_stage *s = &stages.items[i];
        size_t together = s->device->plugin ? s->nodes.count : 1;
        for (size_t j = 0; j < s->nodes.count; j += together) {
            step next = {s->device, s->nodes.items + j, together, .space = space_for(p, s->device)};
            LIST_PUSH(p->arena, p->plan->steps, next);
        }
        p->plan->node_count += s->nodes.count;
        if (s->shape_only)
            p->plan->shape_only_steps = p->plan->steps.count;
    }
}

static void trace_node(planning *p, size_t index, const node *n)
{
    const step *steps = p->plan->steps.items;
    for (int slot = 0; slot < n->input_count; slot++) {
        const value *v = variable_input(p->frozen, n, slot);
        if (!v)
            continue;
        traffic *t = &p->traffic[v->id];
        t->last_reader = index + 1;
        t->leaves_device |= t->writer && steps[t->writer - 1].space != steps[index].space;
    }
    for (int slot = 0; slot < n->output_count; slot++)
        p->traffic[n->outputs[slot]->id].writer = index + 1;
}

static void trace_traffic(planning *p)
{
    const graph *g = p->frozen->graph;
    for (size_t i = 0; i < p->plan->steps.count; i++)
        for (size_t j = 0; j < p->plan->steps.items[i].node_count; j++)
            trace_node(p, i, p->plan->steps.items[i].nodes[j]);
    for (size_t i = 0; i < g->outputs.count; i++)
        p->traffic[storage_of(p->frozen, g->outputs.items[i].value)->id].is_output = true;
}

/* Extends the life of `v` in a space to step `index`; returns true if `v` is new there. The graph's
 * inputs and outputs get no block on the host, since the run state holds them, unless late. */
static bool keep_in(planning *p, size_t space_index, const value *v, size_t index)
{
    const bool late = p->frozen->values[v->id].late;
    if (space_index == 0 && (!v->producer || (p->traffic[v->id].is_output && !late)))
        return false;
    space *s = &p->plan->spaces.items[space_index];
    bool fresh = !s->block_of[v->id];
    if (fresh) {
        LIST_PUSH(p->arena, s->values, v);
        LIST_PUSH(p->arena, s->blocks, (qrt_block){.first = index});
        s->block_of[v->id] = s->values.count;
    }
    step *user = &p->plan->steps.items[index];
    const bool sizes_itself = v->producer == user->nodes[0] && op_sizes_outputs(v->producer->op);
    if (fresh && late && !sizes_itself)
        LIST_PUSH(p->arena, user->late_places, (late_place){space_index, v});
    /* What shape-only steps leave for the others must last into the next run. */
    qrt_block *block = &s->blocks.items[s->block_of[v->id] - 1];
    const size_t skipped = p->plan->shape_only_steps;
    block->last = block->first < skipped && index >= skipped ? p->plan->steps.count : index;
    return fresh;
}

/* If `v` is a resident, records that the step reads or writes it, and returns true. */
static bool note_resident(planning *p, step *s, const value *v, bool written)
{
    if (!resident_number(p->frozen, v))
        return false;
    LIST_PUSH(p->arena, *(written ? &s->resident_writes : &s->resident_reads), v);
    return true;
}

/* ---- Steps on REFERENCE ---- */

static void note_slow_op(planning *p, const char *name, size_t length)
{
    const char *known = p->plan->slow_ops;
    const char *item = arena_printf(p->arena, " %.*s,", (int)length, name);
    if (!strstr(known, item))
        p->plan->slow_ops = arena_printf(p->arena, "%s%s", known, item);
}

static void prepare_reference(planning *p, size_t index)
{
    step *s = &p->plan->steps.items[index];
    const node *n = s->nodes[0];
    tensor *constants = ARENA_NEW(p->arena, tensor, (size_t)n->input_count);
    for (int slot = 0; slot < n->input_count; slot++) {
        const value *v = variable_input(p->frozen, n, slot);
        if (v && !note_resident(p, s, v, false))
            keep_in(p, 0, v, index);
        else if (!v && n->inputs[slot])
            constants[slot] = constant_tensor(p->arena, storage_of(p->frozen, n->inputs[slot]));
    }
    for (int slot = 0; slot < n->output_count; slot++)
        if (!note_resident(p, s, n->outputs[slot], true))
            keep_in(p, 0, n->outputs[slot], index);
    s->constants = constants;
    p->plan->widest = greatest_size(p->plan->widest, (size_t)n->input_count + n->output_count);
    const char *name = op_row_of(n->op)->name;
    if (p->plan->device->plugin && !p->frozen->prepares[n->id] && !op_sizes_outputs(n->op))
        note_slow_op(p, name, strlen(name));
}

static qrt_status compile_bodies(planning *p, step *s, bool use_cpu, qrt_team *team,
                                 qrt_error *error)
{
    const node *n = s->nodes[0];
    s->bodies = ARENA_NEW(p->arena, const execution_plan *, node_bodies(n).count);
    for (size_t i = 0; i < node_bodies(n).count; i++) {
        TRY(execution_plan_compile(p->arena, p->frozen->nodes[n->id].bodies[i], p->plan->device,
                                   use_cpu, team, &s->bodies[i], error));
        for (const char *item = s->bodies[i]->slow_ops; *item; item = strchr(item, ',') + 1)
            note_slow_op(p, item + 1, strcspn(item + 1, ","));
    }
    return QRT_OK;
}

/* ---- Steps on plugins ---- */

static void list_buffer(planning *p, size_t index, value_list *buffers, const value *v)
{
    if (p->listed_in[v->id] == index + 1)
        return;
    p->listed_in[v->id] = index + 1;
    p->buffer_of[v->id] = (int32_t)buffers->count;
    LIST_PUSH(p->arena, *buffers, v);
}

static void list_results(planning *p, size_t index, value_list *buffers, bool leaving)
{
    const step *s = &p->plan->steps.items[index];
    for (size_t i = 0; i < s->node_count; i++) {
        for (int slot = 0; slot < s->nodes[i]->output_count; slot++) {
            const value *v = s->nodes[i]->outputs[slot];
            const traffic *t = &p->traffic[v->id];
            if (leaving == (t->is_output || t->last_reader > index + 1))
                list_buffer(p, index, buffers, v);
        }
    }
}

/* Sets the step's boundary, and returns the boundary followed by the partition's inner values. */
static value_list list_buffers(planning *p, size_t index)
{
    step *s = &p->plan->steps.items[index];
    value_list buffers = {0};
    for (size_t i = 0; i < s->node_count; i++) {
        for (int slot = 0; slot < s->nodes[i]->input_count; slot++) {
            const value *v = variable_input(p->frozen, s->nodes[i], slot);
            if (v && p->traffic[v->id].writer != index + 1)
                list_buffer(p, index, &buffers, v);
        }
    }
    s->input_count = buffers.count;
    list_results(p, index, &buffers, true);
    s->boundary = buffers;
    list_results(p, index, &buffers, false);
    return buffers;
}

static void route_boundary(planning *p, size_t index)
{
    step *s = &p->plan->steps.items[index];
    for (size_t i = 0; i < s->boundary.count; i++) {
        const value *v = s->boundary.items[i];
        if (note_resident(p, s, v, i >= s->input_count))
            continue;
        const traffic *t = &p->traffic[v->id];
        bool fresh = keep_in(p, s->space, v, index);
        bool upload = s->space && i < s->input_count && fresh;
        bool download = s->space && i >= s->input_count && (t->is_output || t->leaves_device);
        if (upload)
            LIST_PUSH(p->arena, s->uploads, v);
        if (download)
            LIST_PUSH(p->arena, s->downloads, v);
        /* Ids that the host prepared stay there, for the executor to check at each lookup. */
        if (upload || download || (v->producer && p->frozen->prepares[v->producer->id]))
            keep_in(p, 0, v, index);
    }
    p->plan->widest = greatest_size(p->plan->widest, s->boundary.count);
}

static const qrt_partition *describe(planning *p, const step *s, value_list values)
{
    qrt_buffer *buffers = ARENA_NEW(p->arena, qrt_buffer, values.count);
    const qrt_buffer **listed = ARENA_NEW(p->arena, const qrt_buffer *, values.count);
    for (size_t i = 0; i < values.count; i++) {
        const value *v = values.items[i];
        buffers[i] = (qrt_buffer){.size = sizeof *buffers,
                                  .element_bytes = type_bytes(v->type),
                                  .count = p->frozen->values[v->id].count};
        listed[i] = &buffers[i];
    }
    const qrt_node **nodes = ARENA_NEW(p->arena, const qrt_node *, s->node_count);
    for (size_t i = 0; i < s->node_count; i++) {
        const qrt_node *n = nodes[i] =
            node_for_plugin(p->arena, p->frozen, s->device->plugin, s->nodes[i], p->buffer_of);
        for (size_t slot = 0; slot < n->input_count; slot++)
            if (n->inputs[slot] && n->inputs[slot]->buffer >= 0)
                buffers[n->inputs[slot]->buffer].last_node = i;
        for (size_t slot = 0; slot < n->output_count; slot++) {
            qrt_buffer *written = &buffers[n->outputs[slot]->buffer];
            written->first_node = written->last_node = i;
        }
    }
    qrt_partition partition = {.size = sizeof partition,
                               .exact = p->frozen->graph->exact,
                               .node_count = s->node_count,
                               .nodes = nodes,
                               .input_count = s->input_count,
                               .output_count = s->boundary.count - s->input_count,
                               .buffer_count = values.count,
                               .buffers = listed,
                               .dim_count = p->frozen->dim_count};
    return arena_copy(p->arena, &partition, sizeof partition);
}

static void list_paged_tables(planning *p, step *s)
{
    paged_table table;
    for (size_t i = 0; i < s->node_count; i++)
        for (int slot = 0; slot < s->nodes[i]->input_count; slot++)
            if (find_paged_table(p->frozen, s->device->plugin, s->nodes[i], slot, &table))
                LIST_PUSH(p->arena, s->paged_tables, table);
}

static void release_program(void *resource)
{
    const step *s = resource;
    s->device->plugin->release_program(s->program);
}

static qrt_status compile_step(planning *p, size_t index, qrt_team *team, qrt_error *error)
{
    step *s = &p->plan->steps.items[index];
    const qrt_partition *partition = describe(p, s, list_buffers(p, index));
    route_boundary(p, index);
    list_paged_tables(p, s);

    const qrt_plugin *plugin = s->device->plugin;
    qrt_error why = {"no reason given"};
    signal_handlers handlers;
    signal_handlers_save(&handlers);
    qrt_status status = plugin->compile(s->device->handle, partition, team, &s->program, &why);
    signal_handlers_restore(&handlers, (const void *)plugin->open);
    if (status != QRT_OK)
        return FAIL(error, status, "%s cannot compile the model: %s", s->device->name, why.message);
    arena_defer(p->arena, release_program, s);
    return QRT_OK;
}

qrt_status execution_plan_compile(arena *a, const frozen_graph *f, const device *d, bool use_cpu,
                                  qrt_team *team, const execution_plan **compiled, qrt_error *error)
{
    size_t value_ids = f->graph->value_ids;
    planning p = {.arena = a, .frozen = f, .plan = ARENA_NEW(a, execution_plan, 1)};
    *p.plan = (execution_plan){.frozen = f, .device = d, .slow_ops = ""};
    p.traffic = ARENA_NEW(a, traffic, value_ids);
    p.listed_in = ARENA_NEW(a, size_t, value_ids);
    p.buffer_of = ARENA_NEW(a, int32_t, value_ids);
    add_steps(&p, partition_graph(a, f, d, use_cpu));
    trace_traffic(&p);
    for (size_t i = 0; i < p.plan->steps.count; i++) {
        if (p.plan->steps.items[i].device->plugin) {
            TRY(compile_step(&p, i, team, error));
            continue;
        }
        prepare_reference(&p, i);
        TRY(compile_bodies(&p, &p.plan->steps.items[i], use_cpu, team, error));
    }
    TRY(plan_late_steps(a, p.plan, error));
    *compiled = p.plan;
    return QRT_OK;
}
