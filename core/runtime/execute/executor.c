#include "core/runtime/execute/executor_state.h"

#include "core/base/system.h"
#include "core/runtime/execute/inputs.h"
#include "core/runtime/execute/late.h"

#include <inttypes.h>

typedef struct plugin_run {
    qrt_run run; /* first, so that a qrt_run * casts to a plugin_run * */
    run_state *state;
} plugin_run;

/* ---- Residents ---- */

static qrt_status reach_resident(executor *e, size_t index, const value *v, bool written,
                                 const run_state *run, qrt_error *error)
{
    const step *s = &e->plan->steps.items[index];
    resident *r = &e->residents[resident_number(e->frozen, v) - 1];
    if (written)
        resident_forget(r);
    return resident_reach(r, e->plan->spaces.items[s->space].device, e->steps[index].instance,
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

/* A node in a loop has one row for all its iterations. */
static void add_profile_row(executor *e, run_state *run, const step *s, const node *n,
                            qrt_timing timing)
{
    size_t *at = &e->profile_rows[n->id];
    run = run->root;
    if (*at < run->profile_count && run->profile[*at].node == n->name &&
        e->frozen->graph->body_id) {
        run->profile[*at].seconds += timing.seconds;
        return;
    }
    *at = run->profile_count++;
    run->profile[*at] = (profile_row){n->name,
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

static qrt_status run_kernel(executor *e, const node *n, run_state *run, qrt_error *error)
{
    tensor *outputs = e->tensors + n->input_count;
    for (int i = 0; i < n->output_count; i++)
        outputs[i] = tensor_at(n->outputs[i], run->extents, e->host[n->outputs[i]->id]);
    TRY(op_row_of(n->op)->run(
        &(kernel_call){n, e->tensors, outputs, run->extents, error, &run->root->noise}));
    if (n->op == OP_PACK) {
        const tensor *offsets = &outputs[PACK_OFFSETS];
        run->extents[pack_tokens(n)->id] = ((const int32_t *)offsets->data)[offsets->shape[0] - 1];
        dim_evaluate(e->frozen->graph->dims, run->extents);
    }
    return QRT_OK;
}

static qrt_status run_on_host(executor *e, size_t index, run_state *run, qrt_team *team,
                              qrt_error *error)
{
    const step *s = &e->plan->steps.items[index];
    const node *n = s->nodes[0];
    const bool sizes = op_sizes_outputs(n->op), is_slow = !sizes && !e->frozen->prepares[n->id];
    const bool profiled = run->root->profile && !node_bodies(n).count;
    const double start = is_slow || profiled ? system_seconds() : 0;
    for (int i = 0; i < n->input_count; i++) {
        const value *v = n->inputs[i];
        void *data = !v || s->constants[i].type ? s->constants[i].data
                                                : e->host[storage_of(e->frozen, v)->id];
        e->tensors[i] = v ? tensor_at(v, run->extents, data) : (tensor){0};
    }
    const qrt_status status =
        sizes ? run_sizing_step(e, index, run, team, error) : run_kernel(e, n, run, error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "%s \"%s\"", op_row_of(n->op)->name, n->name);
    const double seconds = is_slow || profiled ? system_seconds() - start : 0;
    run->root->slow_seconds += is_slow ? seconds : 0;
    if (profiled)
        add_profile_row(
            e, run, s, n,
            (qrt_timing){sizes ? "host" : "reference", reference_precision(n), seconds});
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
    if (e->frozen->values[v->id].late)
        return (qrt_memory){bound->late[block].handle, 0};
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
                        run->root->profile ? e->timings : NULL, run_is_cancelled},
                       run->root};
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
        e->device_is_sound = filling != QRT_OK;
        TRY(filling);
    }
    if (run->root->profile)
        memset(e->timings, 0, s->node_count * sizeof *e->timings);
    qrt_status status = enqueue(e, s, e->steps[index].instance, run, team, error);
    status = device_wait(s->device, e->steps[index].instance, status, error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "%s", s->device->name);
    for (size_t i = 0; run->root->profile && i < s->node_count; i++)
        add_profile_row(e, run, s, s->nodes[i], e->timings[i]);
    return QRT_OK;
}

/* ---- Whole runs ---- */

/* Points the graph's inputs and outputs at the run state's tensors, so that nothing is copied. */
static void attach(executor *e, const run_state *run)
{
    const graph *g = e->frozen->graph;
    for (size_t i = 0; i < g->outputs.count; i++) {
        const value *v = storage_of(e->frozen, g->outputs.items[i].value);
        if (!e->frozen->values[v->id].late)
            e->host[v->id] = v->data ? (void *)v->data : run->outputs[i].tensor.data;
    }
    for (size_t i = 0; i < g->inputs.count; i++)
        e->host[g->inputs.items[i]->id] = run->inputs[i].data;
}

/* Copies into each output that is late, or that aliases an input, a constant or another output.
 * Skips residents. */
static qrt_status finish_outputs(const executor *e, run_state *run, qrt_error *error)
{
    const graph *g = e->frozen->graph;
    for (size_t i = 0; i < g->outputs.count; i++) {
        const value *v = g->outputs.items[i].value;
        if (is_late_output(e->frozen, v)) {
            const tensor layout = v->rank_varies ? late_storage_of(e, 0, v)->layout
                                                 : tensor_at(v, run->extents, NULL);
            TRY(run_state_output_fit(&run->outputs[i], &layout, g->outputs.items[i].name, error));
        }
        const tensor *output = &run->outputs[i].tensor;
        const void *source = e->host[storage_of(e->frozen, v)->id];
        if (output->data && source != output->data && tensor_bytes(output))
            memcpy(output->data, source, tensor_bytes(output));
    }
    return QRT_OK;
}

static qrt_status run_steps_between(executor *e, size_t first, size_t end, run_state *run,
                                    qrt_team *team, qrt_error *error)
{
    for (size_t i = first; i < end; i++) {
        const step *s = &e->plan->steps.items[i];
        if (atomic_load(&run->root->cancelled))
            return QRT_CANCELLED;
        if (s->late_places.count || s->late_dims.count)
            TRY(make_room_for_step(e, i, run->extents, team->threads, error));
        TRY(reach_residents(e, i, run, error));
        TRY((s->device->plugin ? run_partition : run_on_host)(e, i, run, team, error));
    }
    return QRT_OK;
}

static bool has_same_input_shapes(const executor *e, const run_state *run)
{
    const graph *g = e->frozen->graph;
    for (size_t i = 0; i < g->inputs.count; i++) {
        for (int axis = 0; axis < g->inputs.items[i]->rank; axis++) {
            const qrt_dim id = g->inputs.items[i]->shape[axis]->id;
            if (run->extents[id] != e->shape_only_extents[id])
                return false;
        }
    }
    return true;
}

static qrt_status run_shape_only_steps(executor *e, run_state *run, qrt_team *team,
                                       qrt_error *error)
{
    const size_t size = e->frozen->dim_count * sizeof *run->extents;
    if (e->has_shape_only_results && has_same_input_shapes(e, run)) {
        memcpy(run->extents, e->shape_only_extents, size);
        return QRT_OK;
    }
    e->has_shape_only_results = false;
    TRY(run_steps_between(e, 0, e->plan->shape_only_steps, run, team, error));
    memcpy(e->shape_only_extents, run->extents, size);
    e->has_shape_only_results = true;
    return QRT_OK;
}

qrt_status run_steps(executor *e, run_state *run, qrt_team *team, qrt_error *error)
{
    const execution_plan *p = e->plan;
    TRY(make_room(e, run->extents, team->threads, error));
    attach(e, run);
    if (p->shape_only_steps)
        TRY(run_shape_only_steps(e, run, team, error));
    TRY(run_steps_between(e, p->shape_only_steps, p->steps.count, run, team, error));
    return finish_outputs(e, run, error);
}

static qrt_status time_steps(executor *e, run_state *run, qrt_team *team, qrt_error *error)
{
    TRY(make_room(e, run->extents, team->threads, error));
    const double start = system_seconds();
    run->slow_seconds = 0;
    run->profile_count = 0;
    TRY(run_steps(e, run, team, error));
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
    *device_failed = e->device_is_sound = false;
    TRY(run_state_prepare(run, e->frozen, error));
    qrt_error why;
    strcpy(why.message, "no reason given");
    qrt_status status = (mode == COMPUTE ? time_steps : reserve_steps)(e, run, team, &why);
    if (status == QRT_OK)
        return QRT_OK;
    *device_failed = status != QRT_INVALID && status != QRT_CANCELLED && !e->device_is_sound;
    return FAIL(error, status, "%s", status == QRT_CANCELLED ? "cancelled" : why.message);
}
