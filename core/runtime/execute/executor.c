#include "core/runtime/execute/executor.h"

#include "core/base/system.h"
#include "core/ops/op.h"
#include "core/runtime/devices/host.h"
#include "core/runtime/execute/inputs.h"

#include <inttypes.h>

/* Enough for cache lines on the host, and for sub-buffers on devices. */
enum { HOST_ALIGNMENT = 64, DEVICE_ALIGNMENT = 4096 };

typedef struct bound_space {
    void *handle;
    qrt_block *blocks;
} bound_space;

struct executor {
    const execution_plan *plan;
    const frozen_graph *frozen;
    bool bound;
    bool
        file_failed; /* the latest run could not read the model's file, through no device's fault */
    int64_t *capacity;
    bound_space *spaces;
    void **instances; /* by step */
    bool *has_instance;
    resident *residents;
    void **reached;  /* by value id: a resident's handle in the memory of the step at hand */
    void **host;     /* by value id: where a storage is in the host's memory */
    tensor *tensors; /* these three are scratch for one step */
    qrt_memory *memory;
    qrt_timing *timings;
};

typedef struct plugin_run {
    qrt_run run; /* first, so that a qrt_run * casts to a plugin_run * */
    run_state *state;
} plugin_run;

/* ---- Binding ---- */

void executor_abandon(executor *e)
{
    for (size_t i = 0; i < e->plan->steps.count; i++)
        e->has_instance[i] = false;
    for (size_t i = 0; i < e->plan->spaces.count; i++)
        e->spaces[i].handle = NULL;
    e->bound = false;
}

void executor_unbind(executor *e)
{
    const execution_plan *p = e->plan;
    for (size_t i = 0; i < p->steps.count; i++)
        if (e->has_instance[i])
            p->steps.items[i].device->plugin->release_instance(e->instances[i]);
    for (size_t i = 0; i < p->spaces.count; i++)
        device_free(p->spaces.items[i].device, e->spaces[i].handle);
    executor_abandon(e);
}

static void unbind_deferred(void *e)
{
    executor_unbind(e);
}

executor *executor_create(arena *a, const execution_plan *p, resident *residents)
{
    executor *e = ARENA_NEW(a, executor, 1);
    e->plan = p;
    e->frozen = p->frozen;
    e->capacity = ARENA_NEW(a, int64_t, p->frozen->dim_count);
    e->spaces = ARENA_NEW(a, bound_space, p->spaces.count);
    for (size_t i = 0; i < p->spaces.count; i++) {
        const space *s = &p->spaces.items[i];
        e->spaces[i].blocks = arena_copy(a, s->blocks.items, s->blocks.count * sizeof(qrt_block));
    }
    e->instances = ARENA_NEW(a, void *, p->steps.count);
    e->has_instance = ARENA_NEW(a, bool, p->steps.count);
    e->residents = residents;
    e->reached = ARENA_NEW(a, void *, p->frozen->graph->value_ids);
    e->host = ARENA_NEW(a, void *, p->frozen->graph->value_ids);
    e->tensors = ARENA_NEW(a, tensor, p->widest);
    e->memory = ARENA_NEW(a, qrt_memory, p->widest);
    e->timings = ARENA_NEW(a, qrt_timing, p->node_count);
    arena_defer(a, unbind_deferred, e);
    return e;
}

static qrt_status bind_space(executor *e, size_t index, qrt_error *error)
{
    const space *s = &e->plan->spaces.items[index];
    bound_space *bound = &e->spaces[index];
    for (size_t i = 0; i < s->values.count; i++)
        bound->blocks[i].bytes = value_bytes(e->frozen, s->values.items[i], e->capacity);
    size_t total = 0;
    if (plan_blocks(bound->blocks, s->blocks.count, s->device ? DEVICE_ALIGNMENT : HOST_ALIGNMENT,
                    &total) != QRT_OK)
        return FAIL(error, QRT_NO_MEMORY, "out of memory");
    TRY(device_alloc(s->device, total, "tensors", &bound->handle, error));
    for (size_t i = 0; !s->device && i < s->values.count; i++)
        e->host[s->values.items[i]->id] = (char *)bound->handle + bound->blocks[i].offset;
    return QRT_OK;
}

static qrt_status bind_all(executor *e, size_t threads, qrt_error *error)
{
    const execution_plan *p = e->plan;
    for (size_t i = 0; i < p->spaces.count; i++)
        TRY(bind_space(e, i, error));
    for (size_t i = 0; i < p->steps.count; i++) {
        const step *s = &p->steps.items[i];
        if (!s->device->plugin)
            continue;
        TRY(s->device->plugin->bind(s->program, e->capacity, threads, &e->instances[i], error));
        e->has_instance[i] = true;
    }
    return QRT_OK;
}

static qrt_status make_room(executor *e, const int64_t *extents, size_t threads, qrt_error *error)
{
    const frozen_graph *f = e->frozen;
    bool fits = e->bound;
    for (size_t i = 0; fits && i < f->sizes.count; i++)
        fits = extents[f->sizes.items[i]] <= e->capacity[f->sizes.items[i]];
    if (fits)
        return QRT_OK;
    /* After a failed bind, the capacity starts again from this request's extents. */
    for (size_t i = 0; i < f->dim_count; i++)
        if (!e->bound || extents[i] > e->capacity[i])
            e->capacity[i] = extents[i];
    executor_unbind(e);
    qrt_status status = bind_all(e, threads, error);
    if (status != QRT_OK)
        executor_unbind(e);
    e->bound = status == QRT_OK;
    return status;
}

static qrt_status reach_resident(executor *e, size_t index, const value *v, bool written,
                                 const run_state *run, qrt_error *error)
{
    const step *s = &e->plan->steps.items[index];
    resident *r = &e->residents[resident_number(e->frozen, v) - 1];
    if (written)
        resident_forget(r);
    return resident_reach(r, e->plan->spaces.items[s->space].device, e->instances[index],
                          value_bytes(e->frozen, v, run->extents),
                          s->space ? &e->reached[v->id] : &e->host[v->id], error);
}

static qrt_status reach_residents(executor *e, size_t index, const run_state *run, qrt_error *error)
{
    const step *s = &e->plan->steps.items[index];
    for (size_t i = 0; i < s->resident_reads.count; i++)
        TRY(reach_resident(e, index, s->resident_reads.items[i], false, run, error));
    for (size_t i = 0; i < s->resident_writes.count; i++)
        TRY(reach_resident(e, index, s->resident_writes.items[i], true, run, error));
    return QRT_OK;
}

/* ---- Steps ---- */

static void add_profile_row(run_state *run, const step *s, const node *n, qrt_timing timing)
{
    run->profile[run->profile_count++] = (profile_row){n->name,
                                                       op_row_of(n->op)->name,
                                                       s->device->name,
                                                       timing.precision ? timing.precision : "",
                                                       timing.kernel ? timing.kernel : "",
                                                       timing.seconds};
}

static const char *reference_precision(const node *n)
{
    qrt_type type = n->outputs[0]->type;
    if ((n->op == OP_LINEAR || op_has_window(n->op)) && n->input_quant[0])
        return "int8";
    return type == QRT_F32 ? "fp32" : type_name(type);
}

static qrt_status run_reference(executor *e, const step *s, run_state *run, qrt_error *error)
{
    const node *n = s->nodes[0];
    double start = system_seconds();
    tensor *outputs = e->tensors + n->input_count;
    for (int i = 0; i < n->input_count; i++) {
        const value *v = n->inputs[i];
        void *data = !v || s->constants[i].type ? s->constants[i].data
                                                : e->host[storage_of(e->frozen, v)->id];
        e->tensors[i] = v ? tensor_at(v, run->extents, data) : (tensor){0};
    }
    for (int i = 0; i < n->output_count; i++)
        outputs[i] = tensor_at(n->outputs[i], run->extents, e->host[n->outputs[i]->id]);
    const op_row *row = op_row_of(n->op);
    qrt_status status =
        row->run(&(kernel_call){n, e->tensors, outputs, run->extents, error, &run->noise});
    if (status != QRT_OK)
        return FAIL_AT(error, status, "%s \"%s\"", row->name, n->name);

    if (n->op == OP_PACK) {
        const tensor *offsets = &outputs[PACK_OFFSETS];
        run->extents[pack_tokens(n)->id] = ((const int32_t *)offsets->data)[offsets->shape[0] - 1];
        dim_evaluate(e->frozen->graph->dims, run->extents);
    }
    double seconds = system_seconds() - start;
    if (!e->frozen->prepares[n->id])
        run->slow_seconds += seconds;
    if (run->profile)
        add_profile_row(run, s, n, (qrt_timing){"reference", reference_precision(n), seconds});
    return QRT_OK;
}

/* A device may clamp an id that is out of range, so ids that the host computed are checked here. */
static qrt_status check_prepared_ids(const executor *e, const node *n, const run_state *run,
                                     qrt_error *error)
{
    for (int slot = 1; n->op == OP_EMBEDDING && slot < n->input_count; slot += 2) {
        const value *ids = storage_of(e->frozen, n->inputs[slot]);
        if (!ids->producer || !e->frozen->prepares[ids->producer->id])
            continue;
        int64_t rows = dim_fixed(n->inputs[slot - 1]->shape[0]);
        int64_t count = run->extents[e->frozen->values[ids->id].count];
        int64_t at = first_id_outside(e->host[ids->id], ids->type, count, -rows, rows);
        if (at >= 0)
            return FAIL(error, QRT_INVALID,
                        "Embedding \"%s\": the id %" PRId64
                        " is outside the table \"%s\" of %" PRId64 " rows",
                        n->name, element_integer(e->host[ids->id], ids->type, at),
                        n->inputs[slot - 1]->name, rows);
    }
    return QRT_OK;
}

static qrt_memory memory_of(const executor *e, size_t space_index, const value *v)
{
    if (space_index == 0)
        return (qrt_memory){e->host[v->id], 0};
    if (resident_number(e->frozen, v))
        return (qrt_memory){e->reached[v->id], 0};
    const bound_space *bound = &e->spaces[space_index];
    size_t block = e->plan->spaces.items[space_index].block_of[v->id] - 1;
    return (qrt_memory){bound->handle, bound->blocks[block].offset};
}

static bool run_is_cancelled(const qrt_run *run)
{
    return atomic_load(&((const plugin_run *)run)->state->cancelled);
}

static qrt_status enqueue(executor *e, const step *s, void *instance, run_state *run,
                          qrt_team *team, qrt_error *error)
{
    const qrt_plugin *plugin = s->device->plugin;
    for (size_t i = 0; i < s->uploads.count; i++) {
        const value *v = s->uploads.items[i];
        size_t size = value_bytes(e->frozen, v, run->extents);
        if (size)
            TRY(plugin->upload(instance, memory_of(e, s->space, v), e->host[v->id], size, error));
    }
    for (size_t i = 0; i < s->boundary.count; i++)
        e->memory[i] = memory_of(e, s->space, s->boundary.items[i]);
    plugin_run call = {{sizeof(qrt_run), run->extents, e->memory, team,
                        run->profile ? e->timings : NULL, run_is_cancelled},
                       run};
    TRY(plugin->run(instance, &call.run, error));
    for (size_t i = 0; i < s->downloads.count; i++) {
        const value *v = s->downloads.items[i];
        size_t size = value_bytes(e->frozen, v, run->extents);
        if (size)
            TRY(plugin->download(instance, e->host[v->id], memory_of(e, s->space, v), size, error));
    }
    return QRT_OK;
}

static qrt_status run_partition(executor *e, size_t index, run_state *run, qrt_team *team,
                                qrt_error *error)
{
    const step *s = &e->plan->steps.items[index];
    for (size_t i = 0; i < s->node_count; i++)
        TRY(check_prepared_ids(e, s->nodes[i], run, error));
    for (size_t i = 0; i < s->paged_tables.count; i++) {
        const paged_table *table = &s->paged_tables.items[i];
        const int64_t count = run->extents[e->frozen->values[table->ids->id].count];
        const qrt_status filling = paged_table_fill(table, e->host[table->ids->id], count, error);
        e->file_failed = filling != QRT_OK;
        TRY(filling);
    }
    if (run->profile)
        memset(e->timings, 0, s->node_count * sizeof *e->timings);
    qrt_status status = enqueue(e, s, e->instances[index], run, team, error);
    status = device_wait(s->device, e->instances[index], status, error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "%s", s->device->name);
    for (size_t i = 0; run->profile && i < s->node_count; i++)
        add_profile_row(run, s, s->nodes[i], e->timings[i]);
    return QRT_OK;
}

/* ---- Whole runs ---- */

/* Points the graph's inputs and outputs at the run state's tensors, so that nothing is copied. */
static void attach(executor *e, const run_state *run)
{
    const graph *g = e->frozen->graph;
    for (size_t i = 0; i < g->outputs.count; i++) {
        const value *v = storage_of(e->frozen, g->outputs.items[i].value);
        e->host[v->id] = v->data ? (void *)v->data : run->outputs[i].tensor.data;
    }
    for (size_t i = 0; i < g->inputs.count; i++)
        e->host[g->inputs.items[i]->id] = run->inputs[i].data;
}

/* Copies into each output that aliases an input, a constant or another output. Skips residents. */
static void copy_repeats(const executor *e, const run_state *run)
{
    const graph *g = e->frozen->graph;
    for (size_t i = 0; i < g->outputs.count; i++) {
        const tensor *output = &run->outputs[i].tensor;
        const void *source = e->host[storage_of(e->frozen, g->outputs.items[i].value)->id];
        if (output->data && source != output->data && tensor_bytes(output))
            memcpy(output->data, source, tensor_bytes(output));
    }
}

static qrt_status run_steps(executor *e, run_state *run, qrt_team *team, qrt_error *error)
{
    TRY(make_room(e, run->extents, team->threads, error));
    double start = system_seconds();
    run->slow_seconds = 0;
    run->profile_count = 0;
    attach(e, run);
    for (size_t i = 0; i < e->plan->steps.count; i++) {
        const step *s = &e->plan->steps.items[i];
        if (atomic_load(&run->cancelled))
            return QRT_CANCELLED;
        TRY(reach_residents(e, i, run, error));
        TRY(s->device->plugin ? run_partition(e, i, run, team, error)
                              : run_reference(e, s, run, error));
    }
    copy_repeats(e, run);
    run->seconds = system_seconds() - start;
    return QRT_OK;
}

static qrt_status reserve_steps(executor *e, run_state *run, qrt_team *team, qrt_error *error)
{
    TRY(make_room(e, run->extents, team->threads, error));
    for (size_t i = 0; i < e->plan->steps.count; i++)
        TRY(reach_residents(e, i, run, error));
    return QRT_OK;
}

qrt_status executor_run(executor *e, run_state *run, run_mode mode, qrt_team *team,
                        bool *device_failed, qrt_error *error)
{
    *device_failed = e->file_failed = false;
    TRY(run_state_prepare(run, e->frozen, error));
    qrt_error why;
    strcpy(why.message, "no reason given");
    qrt_status status = (mode == COMPUTE ? run_steps : reserve_steps)(e, run, team, &why);
    if (status == QRT_OK)
        return QRT_OK;
    *device_failed = status != QRT_INVALID && status != QRT_CANCELLED && !e->file_failed;
    return FAIL(error, status, "%s", status == QRT_CANCELLED ? "cancelled" : why.message);
}
