#include "tasks/batching/made_up.h"

#include "tasks/batching/random.h"
#include "tasks/data/arrays.h"
#include "tasks/roles.h"

enum { RANDOM_BITS = 24 };

/* A scalar or a vector this short is likely a setting. Near 0, a speed would ask for vast outputs.
 */
enum { MOST_SETTINGS = 4 };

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
    if (!type_is_float(t->type))
        return 1;
    const double fraction = (double)next_random(random) / (1 << RANDOM_BITS);
    return t->rank <= 1 && tensor_count(t) <= MOST_SETTINGS ? (1 + fraction) / 2 : fraction;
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

qrt_status made_up_dataset(arena *a, const graph *g, const char *const *binds, size_t samples,
                           dataset **data, qrt_error *error)
{
    const size_t count = g->inputs.count;
    const bool has_batch = !graph_independence(a, g).obstacle;
    task_input *inputs = ARENA_NEW(a, task_input, count);
    tensor *shapes = ARENA_NEW(a, tensor, count);
    size_t output;
    TRY(roles_assign(a, g, binds, inputs, &output, error));
    TRY(made_up_shapes(a, g, has_batch, shapes, error));
    for (size_t i = 0; has_batch && i < count; i++)
        shapes[i].shape[0] = (int64_t)samples;

    const size_t set_count = has_batch ? 1 : samples;
    array_set *sets = ARENA_NEW(a, array_set, set_count);
    uint64_t random = 0;
    for (array_set *set = sets; set < sets + set_count; set++) {
        named_tensor *arrays = ARENA_NEW(a, named_tensor, count);
        for (size_t i = 0; i < count; i++) {
            arrays[i] = (named_tensor){inputs[i].name, shapes[i]};
            TRY(made_up_fill(a, &inputs[i], &random, &arrays[i].tensor, error));
        }
        *set = (array_set){.path = "the made-up input", .arrays = arrays, .array_count = count};
    }
    *data = dataset_of_arrays(a, sets->path, sets, set_count, 0);
    sets->samples = has_batch ? samples : 1;
    (*data)->arrays->divided = true;
    arrays_count_samples(*data);
    return QRT_OK;
}
