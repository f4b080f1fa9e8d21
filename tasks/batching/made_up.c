#include "tasks/batching/made_up.h"

#include "tasks/batching/random.h"
#include "tasks/roles.h"

enum { RANDOM_BITS = 24, FREE_EXTENT = 64 };

static uint32_t next_random(uint64_t *random)
{
    return (uint32_t)random_bits(random, RANDOM_BITS);
}

static double next_element(uint64_t *random, const task_input *input, const tensor *t,
                           int64_t index)
{
    if (input->role == ROLE_MASK)
        return 1;
    if (input->role == ROLE_TYPES || input->role == ROLE_ZEROS)
        return 0;
    if (input->role == ROLE_POSITIONS && t->rank > 0)
        return (double)(index % t->shape[t->rank - 1]);
    if (input->id_limit > 0)
        return (double)(next_random(random) % input->id_limit);
    /* An integer input of no known role may be a mask. */
    return type_is_float(t->type) ? (double)next_random(random) / (1 << RANDOM_BITS) : 1;
}

qrt_status made_up_fill(arena *a, const task_input *input, uint64_t *random, tensor *t,
                        qrt_error *error)
{
    const int64_t count = tensor_count(t);
    if (count < 0)
        return FAIL(error, QRT_INVALID, "shape %s is too large",
                    shape_text(t->shape, t->rank).text);
    t->data = arena_alloc(a, (size_t)count, type_bytes(t->type));
    for (int64_t i = 0; i < count; i++)
        element_set_real(t->data, t->type, i, next_element(random, input, t, i));
    return QRT_OK;
}

static int64_t extent_for(const dim *d)
{
    int64_t low, high;
    dim_range(dim_resolve(d), &low, &high);
    return low > FREE_EXTENT ? low : high < FREE_EXTENT ? high : FREE_EXTENT;
}

qrt_status made_up_dataset(arena *a, const graph *g, const char *const *binds, size_t samples,
                           dataset **data, qrt_error *error)
{
    task_input *inputs = ARENA_NEW(a, task_input, g->inputs.count);
    named_tensor *arrays = ARENA_NEW(a, named_tensor, g->inputs.count);
    size_t output;
    uint64_t random = 0;
    TRY(roles_assign(a, g, binds, inputs, &output, error));
    for (size_t i = 0; i < g->inputs.count; i++) {
        const value *v = g->inputs.items[i];
        arrays[i] = (named_tensor){v->name, {v->type, v->rank, .shape = {(int64_t)samples}}};
        for (int axis = 1; axis < v->rank; axis++)
            arrays[i].tensor.shape[axis] = extent_for(v->shape[axis]);
        if (v->rank == 0 || tensor_count(&arrays[i].tensor) == 0)
            return FAIL(error, QRT_UNSUPPORTED, "the input \"%s\" holds no samples", v->name);
        TRY(made_up_fill(a, &inputs[i], &random, &arrays[i].tensor, error));
    }
    *data = ARENA_NEW(a, dataset, 1);
    **data = (dataset){.path = "the made-up input",
                       .count = samples,
                       .arrays = arrays,
                       .array_count = g->inputs.count};
    return QRT_OK;
}
