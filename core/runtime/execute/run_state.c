#include "core/runtime/execute/run_state.h"

#include "core/runtime/execute/inputs.h"
#include "core/runtime/execute/late.h"

static void free_outputs(void *resource)
{
    const run_state *run = resource;
    for (size_t i = 0; i < run->output_count; i++)
        memory_free(run->outputs[i].tensor.data);
}

run_state *run_state_create(arena *a, const frozen_graph *f, size_t profile_rows)
{
    run_state *run = ARENA_NEW(a, run_state, 1);
    run->root = run;
    run->inputs = ARENA_NEW(a, tensor, f->graph->inputs.count);
    run->outputs = ARENA_NEW(a, run_state_output, f->graph->outputs.count);
    run->output_count = f->graph->outputs.count;
    run->extents = ARENA_NEW(a, int64_t, f->dim_count);
    run->profile = profile_rows ? ARENA_NEW(a, profile_row, profile_rows) : NULL;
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
    TRY(inputs_measure(f, run->inputs, run->extents, error));
    for (size_t i = 0; i < run->output_count; i++) {
        const graph_output *wanted = &f->graph->outputs.items[i];
        if (resident_number(f, wanted->value) || is_late_output(f, wanted->value))
            continue;
        const tensor layout = tensor_at(wanted->value, run->extents, NULL);
        TRY(run_state_output_fit(&run->outputs[i], &layout, wanted->name, error));
    }
    return QRT_OK;
}
