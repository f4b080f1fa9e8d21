/* An executor's memory and plugin instances. */
#include "core/runtime/execute/executor_state.h"

#include "core/base/system.h"
#include "core/runtime/devices/host.h"

/* Enough for cache lines on the host, and for sub-buffers on devices. */
enum { HOST_ALIGNMENT = 64, DEVICE_ALIGNMENT = 4096 };

/* Computed extents differ from run to run, and often grow with each iteration of a loop. */
static int64_t with_headroom(int64_t size)
{
    return size + size / 4;
}

/* ---- Releasing ---- */

static void release_instance(executor *e, size_t index)
{
    step_state *state = &e->steps[index];
    if (state->has_instance)
        e->plan->steps.items[index].device->plugin->release_instance(state->instance);
    state->has_instance = false;
}

static void release_planned(executor *e)
{
    const execution_plan *p = e->plan;
    for (size_t i = 0; i < p->steps.count; i++)
        release_instance(e, i);
    for (size_t i = 0; i < p->spaces.count; i++) {
        device_free(p->spaces.items[i].device, e->spaces[i].handle);
        e->spaces[i].handle = NULL;
    }
    e->bound = e->has_shape_only_results = false;
}

static void drop_outputs(run_state_output *outputs, size_t count, bool frees)
{
    for (size_t i = 0; i < count; i++) {
        memory_free(frees ? outputs[i].tensor.data : NULL);
        outputs[i] = (run_state_output){0};
    }
}

static void drop_all(executor *e, bool frees)
{
    const execution_plan *p = e->plan;
    for (size_t i = 0; i < p->steps.count; i++) {
        e->steps[i].has_instance &= frees;
        for (size_t k = 0; k < e->steps[i].body_count; k++) {
            const body_runner *body = &e->steps[i].bodies[k];
            drop_all(body->executor, frees);
            drop_outputs(body->run->outputs, body->run->output_count, frees);
            drop_outputs(body->held, body->run->output_count, frees);
        }
    }
    for (size_t i = 0; !frees && i < p->spaces.count; i++)
        e->spaces[i].handle = NULL;
    release_planned(e);
    for (size_t i = 0; i < p->spaces.count; i++) {
        for (size_t block = 0; block < p->spaces.items[i].blocks.count; block++) {
            device_free(p->spaces.items[i].device, frees ? e->spaces[i].late[block].handle : NULL);
            e->spaces[i].late[block] = (late_storage){0};
        }
    }
}

void executor_abandon(executor *e)
{
    drop_all(e, false);
}

void executor_unbind(executor *e)
{
    drop_all(e, true);
}

static void unbind_deferred(void *e)
{
    executor_unbind(e);
}

/* ---- Creating ---- */

static step_state new_step_state(arena *a, const step *s)
{
    step_state state = {.late_capacity = ARENA_NEW(a, int64_t, s->late_dims.count),
                        .body_count = node_bodies(s->nodes[0]).count};
    state.bodies = ARENA_NEW(a, body_runner, state.body_count);
    for (size_t i = 0; i < state.body_count; i++) {
        const frozen_graph *f = s->bodies[i]->frozen;
        state.bodies[i].executor = executor_create(a, s->bodies[i], NULL);
        state.bodies[i].run = run_state_create(a, f, 0);
        state.bodies[i].held = ARENA_NEW(a, run_state_output, f->graph->outputs.count);
    }
    return state;
}

executor *executor_create(arena *a, const execution_plan *p, resident *residents)
{
    const frozen_graph *f = p->frozen;
    executor *e = ARENA_NEW(a, executor, 1);
    e->plan = p;
    e->frozen = f;
    e->capacity = ARENA_NEW(a, int64_t, f->dim_count);
    e->spaces = ARENA_NEW(a, bound_space, p->spaces.count);
    for (size_t i = 0; i < p->spaces.count; i++) {
        const space *s = &p->spaces.items[i];
        e->spaces[i].blocks = arena_copy(a, s->blocks.items, s->blocks.count * sizeof(qrt_block));
        e->spaces[i].late = ARENA_NEW(a, late_storage, s->blocks.count);
    }
    e->steps = ARENA_NEW(a, step_state, p->steps.count);
    for (size_t i = 0; i < p->steps.count; i++)
        e->steps[i] = new_step_state(a, &p->steps.items[i]);
    e->residents = residents;
    e->shape_only_extents = ARENA_NEW(a, int64_t, f->dim_count);
    e->profile_rows = ARENA_NEW(a, size_t, f->graph->node_ids);
    e->reached = ARENA_NEW(a, void *, f->graph->value_ids);
    e->host = ARENA_NEW(a, void *, f->graph->value_ids);
    e->tensors = ARENA_NEW(a, tensor, p->widest);
    e->memory = ARENA_NEW(a, qrt_memory, p->widest);
    e->timings = ARENA_NEW(a, qrt_timing, p->node_count);
    arena_defer(a, unbind_deferred, e);
    return e;
}

/* ---- Before the run ---- */

static qrt_status bind_space(executor *e, size_t index, qrt_error *error)
{
    const space *s = &e->plan->spaces.items[index];
    bound_space *bound = &e->spaces[index];
    for (size_t i = 0; i < s->values.count; i++) {
        const value *v = s->values.items[i];
        bound->blocks[i].bytes =
            e->frozen->values[v->id].late ? 0 : value_bytes(e->frozen, v, e->capacity);
    }
    size_t total = 0;
    if (plan_blocks(bound->blocks, s->blocks.count, s->device ? DEVICE_ALIGNMENT : HOST_ALIGNMENT,
                    &total) != QRT_OK)
        return FAIL(error, QRT_NO_MEMORY, "out of memory");
    TRY(device_alloc(s->device, total, "tensors", &bound->handle, error));
    for (size_t i = 0; !s->device && i < s->values.count; i++)
        if (!e->frozen->values[s->values.items[i]->id].late)
            e->host[s->values.items[i]->id] = (char *)bound->handle + bound->blocks[i].offset;
    return QRT_OK;
}

static qrt_status bind_instance(executor *e, size_t index, size_t threads, qrt_error *error)
{
    const step *s = &e->plan->steps.items[index];
    TRY(s->device->plugin->bind(s->program, e->capacity, threads, &e->steps[index].instance,
                                error));
    e->steps[index].has_instance = true;
    return QRT_OK;
}

static qrt_status bind_all(executor *e, size_t threads, qrt_error *error)
{
    const execution_plan *p = e->plan;
    for (size_t i = 0; i < p->spaces.count; i++)
        TRY(bind_space(e, i, error));
    for (size_t i = 0; i < p->steps.count; i++)
        if (p->steps.items[i].device->plugin && !p->steps.items[i].late_dims.count)
            TRY(bind_instance(e, i, threads, error));
    return QRT_OK;
}

/* A loop may double a tensor at each iteration, so a body's sizes are checked as late ones are. */
static qrt_status check_body_affordable(executor *e, const int64_t *extents, qrt_error *error)
{
    FOR_EACH_NODE (n, e->frozen->graph)
        for (int i = 0; i < n->output_count; i++)
            if (!e->frozen->decider[e->frozen->values[n->outputs[i]->id].count])
                TRY(check_affordable(e, n->outputs[i]->name,
                                     value_bytes(e->frozen, n->outputs[i], extents), error));
    return QRT_OK;
}

qrt_status make_room(executor *e, const int64_t *extents, size_t threads, qrt_error *error)
{
    const frozen_graph *f = e->frozen;
    bool fits = e->bound;
    for (size_t i = 0; fits && i < f->sizes.count; i++)
        fits = extents[f->sizes.items[i]] <= e->capacity[f->sizes.items[i]];
    if (fits)
        return QRT_OK;
    const bool is_body = f->graph->body_id != 0;
    if (is_body)
        TRY(check_body_affordable(e, extents, error));
    /* After a failed bind, the capacity starts again from this request's extents. */
    for (size_t i = 0; i < f->dim_count; i++) {
        const bool grows = e->bound && is_body && extents[i] >= 0 && extents[i] <= MAX_ELEMENTS;
        if (!e->bound || extents[i] > e->capacity[i])
            e->capacity[i] = grows ? with_headroom(extents[i]) : extents[i];
    }
    release_planned(e);
    const qrt_status status = bind_all(e, threads, error);
    if (status != QRT_OK)
        release_planned(e);
    e->bound = status == QRT_OK;
    return status;
}

/* ---- During the run ---- */

qrt_status check_affordable(executor *e, const char *name, size_t size, qrt_error *error)
{
    enum { SURELY_AFFORDABLE = 64 << 20 };
    if (size <= SURELY_AFFORDABLE || size <= system_memory_bytes() / 2)
        return QRT_OK;
    e->device_is_sound = true;
    return FAIL(error, QRT_NO_MEMORY,
                "\"%s\" would take %zu MiB, which is over half of this machine's memory", name,
                size >> 20);
}

late_storage *late_storage_of(const executor *e, size_t space_index, const value *v)
{
    const size_t block = e->plan->spaces.items[space_index].block_of[storage_of(e->frozen, v)->id];
    return &e->spaces[space_index].late[block - 1];
}

qrt_status reserve_late(executor *e, size_t space_index, const value *v, size_t size,
                        qrt_error *error)
{
    const device *d = e->plan->spaces.items[space_index].device;
    late_storage *storage = late_storage_of(e, space_index, v);
    if (storage->handle && size <= storage->capacity)
        return QRT_OK;
    TRY(check_affordable(e, v->name, size, error));
    device_free(d, storage->handle);
    storage->handle = NULL;
    storage->capacity = (size_t)with_headroom((int64_t)size);
    TRY(device_alloc(d, storage->capacity, "tensors", &storage->handle, error));
    if (!d)
        e->host[v->id] = storage->handle;
    return QRT_OK;
}

qrt_status make_room_for_step(executor *e, size_t index, const int64_t *extents, size_t threads,
                              qrt_error *error)
{
    const step *s = &e->plan->steps.items[index];
    for (size_t i = 0; i < s->late_places.count; i++) {
        const late_place *place = &s->late_places.items[i];
        TRY(reserve_late(e, place->space, place->storage,
                         value_bytes(e->frozen, place->storage, extents), error));
    }
    step_state *state = &e->steps[index];
    bool fits = state->has_instance || !s->late_dims.count;
    for (size_t i = 0; fits && i < s->late_dims.count; i++)
        fits = extents[s->late_dims.items[i]] <= state->late_capacity[i];
    if (fits)
        return QRT_OK;
    for (size_t i = 0; i < s->late_dims.count; i++) {
        const int64_t extent = extents[s->late_dims.items[i]];
        if (!state->has_instance || extent > state->late_capacity[i])
            state->late_capacity[i] = with_headroom(extent);
        e->capacity[s->late_dims.items[i]] = state->late_capacity[i];
    }
    release_instance(e, index);
    return bind_instance(e, index, threads, error);
}
