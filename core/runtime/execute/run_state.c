#include "core/runtime/execute/run_state.h"

#include "core/runtime/execute/inputs.h"
#include "core/runtime/execute/late.h"

static void free_outputs(void *resource)
{
    const run_state *run = resource;
    for (size_t i = 0; i < run->output_count; i++)
        memory_free(run->outputs[i].tensor.data);
}

void run_state_make_room(arena *a, run_state *run, const frozen_graph *f, size_t profile_rows)
{
    run->inputs =
        arena_reserve(a, run->inputs, &run->input_capacity, f->graph->inputs.count, sizeof(tensor));
    run->extents =
        arena_reserve(a, run->extents, &run->extent_capacity, f->dim_count, sizeof(int64_t));
    if (profile_rows)
        run->profile = arena_reserve(a, run->profile, &run->profile_capacity, profile_rows,
                                     sizeof(profile_row));
}

run_state *run_state_create(arena *a, const frozen_graph *f, size_t profile_rows)
{
    run_state *run = ARENA_NEW(a, run_state, 1);
    run->root = run;
    run_state_make_room(a, run, f, profile_rows);
    run->outputs = ARENA_NEW(a, run_state_output, f->graph->outputs.count);
    run->output_count = f->graph->outputs.count;
    arena_defer(a, free_outputs, run);
    return run;
}

run_state *run_state_copy(arena *a, const frozen_graph *f, const run_state *original)
{
    run_state *run = run_state_create(a, f, 0);
    for (size_t i = 0; i < f->graph->inputs.count; i++) {
        run->inputs[i] = original->inputs[i];
        run->inputs[i].data = arena_copy(a, run->inputs[i].data, tensor_bytes(&run->inputs[i]));
    }
    return run;
}

tensor tensor_at(const value *v, const int64_t *extents, void *data)
{
    tensor t = {.type = v->type, .rank = v->rank, .data = data};
    for (int axis = 0; axis < v->rank; axis++)
        t.shape[axis] = extents[v->shape[axis]->id];
    return t;
}

qrt_status run_state_output_fit(run_state_output *output, const tensor *layout, const char *name,
                                qrt_error *error)
{
    const size_t size = tensor_bytes(layout);
    void *data = output->tensor.data;
    if (size > output->capacity || !data) {
        memory_free(data);
        data = memory_alloc(size);
        output->capacity = size;
    }
    output->tensor = *layout;
    output->tensor.data = data;
    if (!data)
        return FAIL(error, QRT_NO_MEMORY, "out of memory for the %zu bytes of output \"%s\"", size,
                    name);
    return QRT_OK;
}

qrt_status run_state_prepare(run_state *run, const frozen_graph *f, qrt_error *error)
{
    const qrt_status measured = inputs_measure(f, run->inputs, run->extents, error);
    run->shapes_misfit = measured != QRT_OK;
    TRY(measured);
    for (size_t i = 0; i < f->graph->inputs.count; i++)
        TRY(input_check_ids(f, i, &run->inputs[i], f->id_limits[i], error));
    for (size_t i = 0; i < run->output_count; i++) {
        const graph_output *wanted = &f->graph->outputs.items[i];
        if (resident_number(f, wanted->value) || is_late_output(f, wanted->value))
            continue;
        const tensor layout = tensor_at(wanted->value, run->extents, NULL);
        TRY(run_state_output_fit(&run->outputs[i], &layout, wanted->name, error));
    }
    return QRT_OK;
}
