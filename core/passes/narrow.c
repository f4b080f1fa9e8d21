/* Narrower types for a graph that is about to be written. */
#include "core/passes/passes.h"
#include "core/passes/rewrite.h"

#include <math.h>

/* Vectors, such as biases and norms' scales, save little and keep their precision. */
static bool is_weight(const value *v)
{
    int long_axes = 0;
    for (int axis = 0; v->data && v->type == QRT_F32 && axis < v->rank; axis++)
        long_axes += dim_fixed(v->shape[axis]) > 1;
    return long_axes > 1;
}

/* NULL if a number is too large for FP16, as can happen in a mask. */
static value *as_halves(graph *g, const value *v)
{
    tensor t = value_layout(v);
    const int64_t count = tensor_count(&t);
    t.type = QRT_F16;
    t.data = arena_alloc(g->arena, (size_t)count, type_bytes(t.type));
    arena *scratch = arena_create(g->arena);
    const float *numbers = constant_tensor(scratch, v).data;
    bool fits = true;
    for (int64_t i = 0; fits && i < count; i++) {
        element_set_real(t.data, t.type, i, numbers[i]);
        fits = !isfinite(numbers[i]) || isfinite(element_real(t.data, t.type, i));
    }
    arena_destroy(scratch);
    return fits ? graph_constant(g, v->name, &t) : NULL;
}

qrt_status store_weights_as_halves(graph *g, qrt_error *error)
{
    builder b = {.graph = g, .error = error};
    bool *tried = ARENA_NEW(g->arena, bool, g->value_ids);
    FOR_EACH_NODE (n, g) {
        for (size_t i = 0; i < node_bodies(n).count; i++)
            TRY(store_weights_as_halves(node_bodies(n).items[i], error));
        for (int slot = 0; slot < n->input_count; slot++) {
            value *v = n->inputs[slot];
            if (!v || !is_weight(v) || tried[v->id])
                continue;
            tried[v->id] = true;
            value *halves = as_halves(g, v);
            b.before = n;
            b.name = arena_printf(g->arena, "%s/widen", v->name);
            if (halves)
                graph_replace(g, v, build_cast(&b, halves, QRT_F32));
        }
    }
    return b.status;
}

qrt_status take_int32_inputs(graph *g, qrt_error *error)
{
    builder b = {.graph = g, .before = g->first, .error = error};
    for (size_t i = 0; i < g->inputs.count; i++) {
        value *input = g->inputs.items[i];
        if (input->type != QRT_I64)
            continue;
        input->type = QRT_I32;
        b.name = arena_printf(g->arena, "%s/widen", input->name);
        value *wide = build_cast(&b, input, QRT_I64);
        TRY(b.status);
        graph_replace(g, input, wide);
        /* In a file, an output that has the input's name is that input. */
        for (size_t j = 0; j < g->outputs.count; j++)
            if (g->outputs.items[j].value == wide &&
                strcmp(g->outputs.items[j].name, input->name) == 0)
                graph_set_output(g, j, input);
    }
    return QRT_OK;
}
