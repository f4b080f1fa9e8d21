#include "cli/commands/bench/inputs.h"

#include "core/base/order.h"
#include "core/formats/numpy/npz.h"
#include "tasks/batching/made_up.h"
#include "tasks/roles.h"

enum { DEFAULT_TOKENS = 128, UNKNOWN_EXTENT = -1 };

typedef struct input_builder {
    arena *arena;
    const graph *graph;
    const input_options *options;
    shape_sequence *ranges;      /* by input, from -shape */
    shape_sequence *data_shapes; /* by input, from -data_shape */
    task_input *roles;
    uint64_t random;
} input_builder;

static input_set new_set(const input_builder *b)
{
    const graph *g = b->graph;
    input_set set = {ARENA_NEW(b->arena, named_tensor, g->inputs.count), g->inputs.count, 1};
    for (size_t i = 0; i < set.count; i++) {
        const value *input = g->inputs.items[i];
        set.tensors[i] = (named_tensor){input->name, {.type = input->type, .rank = input->rank}};
    }
    return set;
}

static void add_set(const input_builder *b, input_set set, input_sets *sets)
{
    if (set.count > 0 && set.tensors[0].tensor.rank > 0)
        set.samples = (size_t)set.tensors[0].tensor.shape[0];
    LIST_PUSH(b->arena, *sets, set);
}

static const shape_range *shape_at(const shape_sequence *shapes, size_t set_index)
{
    return shapes->count ? &shapes->items[set_index % shapes->count] : NULL;
}

/* The extent from the first of -b, -data_shape, -shape and the graph that fixes it; else -1. */
static int64_t asked_extent(const input_builder *b, size_t input, int axis, size_t set_index)
{
    const shape_range *data = shape_at(&b->data_shapes[input], set_index);
    const shape_range *range = shape_at(&b->ranges[input], 0);
    if (axis == 0 && b->options->batch)
        return b->options->batch;
    if (data)
        return data->low[axis];
    if (range && range->low[axis] == range->high[axis])
        return range->low[axis];
    return dim_fixed(dim_resolve(b->graph->inputs.items[input]->shape[axis]));
}

static qrt_status check_range(const input_builder *b, size_t input, const tensor *t,
                              qrt_error *error)
{
    const shape_range *range = shape_at(&b->ranges[input], 0);
    for (int axis = b->options->batch ? 1 : 0; range && axis < t->rank; axis++)
        if (t->shape[axis] < range->low[axis] || t->shape[axis] > range->high[axis])
            return FAIL(error, QRT_INVALID, "input \"%s\" has shape %s, which -shape rules out",
                        b->graph->inputs.items[input]->name, shape_text(t->shape, t->rank).text);
    return QRT_OK;
}

/* ---- Generated ---- */

static int64_t default_extent(const input_builder *b, size_t input, int axis)
{
    const shape_range *range = shape_at(&b->ranges[input], 0);
    if (axis > 1 || (axis == 1 && b->roles[input].role == ROLE_NONE))
        return UNKNOWN_EXTENT;
    const int64_t high = dim_resolve(b->graph->inputs.items[input]->shape[axis])->high;
    const int64_t usual = axis == 0 ? 1 : DEFAULT_TOKENS;
    if (!range)
        return least_int(usual, high);
    return least_int(greatest_int(usual, range->low[axis]), least_int(high, range->high[axis]));
}

static bool takes_tokens(const input_builder *b, size_t input)
{
    return b->roles[input].role != ROLE_NONE && b->roles[input].rank == 2;
}

/* Token ids, masks and token types share one shape, even where the graph would let them differ. */
static int64_t token_extent(const input_builder *b, const input_set *set, int axis)
{
    int64_t extent = INT64_MAX;
    for (size_t i = 0; i < set->count; i++) {
        if (!takes_tokens(b, i) ||
            dim_fixed(dim_resolve(b->graph->inputs.items[i]->shape[axis])) >= 0)
            continue;
        if (set->tensors[i].tensor.shape[axis] != UNKNOWN_EXTENT)
            return set->tensors[i].tensor.shape[axis];
        extent = least_int(extent, default_extent(b, i, axis));
    }
    return extent;
}

static int64_t free_extent(const input_builder *b, const input_set *set, size_t input, int axis)
{
    return takes_tokens(b, input) ? token_extent(b, set, axis) : default_extent(b, input, axis);
}

/* Pass 0 sets the fixed extents. Pass 1 copies others with the same symbol, or uses a default. */
static qrt_status choose_shapes(const input_builder *b, size_t set_index, input_set *set,
                                qrt_error *error)
{
    const graph *g = b->graph;
    map tied = {0};
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < set->count; i++) {
            const value *input = g->inputs.items[i];
            int64_t *shape = set->tensors[i].tensor.shape;
            for (int axis = 0; axis < input->rank; axis++) {
                const qrt_dim *id = &dim_resolve(input->shape[axis])->id;
                const int64_t *same = map_get(&tied, id, sizeof *id);
                if (pass == 0)
                    shape[axis] = asked_extent(b, i, axis, set_index);
                else if (shape[axis] == UNKNOWN_EXTENT)
                    shape[axis] = same ? *same : free_extent(b, set, i, axis);
                if (shape[axis] != UNKNOWN_EXTENT)
                    map_put(b->arena, &tied, id, sizeof *id, &shape[axis]);
                else if (pass == 1)
                    return FAIL(error, QRT_INVALID,
                                "input \"%s\" has shape %s: give its dimensions with -shape or -i",
                                input->name, dims_text(input->shape, input->rank).text);
            }
        }
    }
    return QRT_OK;
}

static qrt_status count_sets(const input_builder *b, size_t *sets_wanted, qrt_error *error)
{
    *sets_wanted = 1;
    for (size_t i = 0; i < b->graph->inputs.count; i++) {
        const size_t count = b->data_shapes[i].count;
        if (count > 1 && *sets_wanted > 1 && count != *sets_wanted)
            return FAIL(error, QRT_INVALID,
                        "-data_shape gives %zu shapes for one input and %zu for another",
                        *sets_wanted, count);
        if (count > 1)
            *sets_wanted = count;
    }
    return QRT_OK;
}

static qrt_status generate(input_builder *b, input_sets *sets, qrt_error *error)
{
    size_t sets_wanted;
    TRY(count_sets(b, &sets_wanted, error));
    size_t output;
    b->roles = ARENA_NEW(b->arena, task_input, b->graph->inputs.count);
    TRY(roles_assign(b->arena, b->graph, b->options->binds, b->roles, &output, error));
    for (size_t set_index = 0; set_index < sets_wanted; set_index++) {
        input_set set = new_set(b);
        TRY(choose_shapes(b, set_index, &set, error));
        for (size_t i = 0; i < set.count; i++) {
            TRY(check_range(b, i, &set.tensors[i].tensor, error));
            TRY(made_up_fill(b->arena, &b->roles[i], &b->random, &set.tensors[i].tensor, error));
        }
        add_set(b, set, sets);
    }
    return QRT_OK;
}

/* ---- From files ---- */

static qrt_status match_arrays(const named_tensor *arrays, size_t count, input_set *whole,
                               qrt_error *error)
{
    for (named_tensor *input = whole->tensors; input < whole->tensors + whole->count; input++) {
        size_t i = 0;
        while (i < count && strcmp(arrays[i].name, input->name) != 0)
            i++;
        if (i == count)
            return FAIL(error, QRT_INVALID, "has no array for the input \"%s\"", input->name);
        if (arrays[i].tensor.rank != input->tensor.rank)
            return FAIL(error, QRT_INVALID, "\"%s\" has %d axes, and the input has %d", input->name,
                        arrays[i].tensor.rank, input->tensor.rank);
        input->tensor = arrays[i].tensor;
    }
    if (count > whole->count)
        log_warning("%zu of the arrays are not inputs of the model", count - whole->count);
    return QRT_OK;
}

/* The first extent of every tensor, or 0 if they have none in common. */
static int64_t common_rows(const input_set *set)
{
    for (size_t i = 0; i < set->count; i++) {
        const tensor *t = &set->tensors[i].tensor;
        if (t->rank == 0 || t->shape[0] != set->tensors[0].tensor.shape[0])
            return 0;
    }
    return set->count ? set->tensors[0].tensor.shape[0] : 0;
}

static qrt_status cut_into_batches(const input_builder *b, const input_set *whole, input_sets *sets,
                                   qrt_error *error)
{
    const int64_t rows = common_rows(whole);
    const int64_t batch = rows ? asked_extent(b, 0, 0, 0) : UNKNOWN_EXTENT;
    if (batch <= 0) {
        if (b->options->batch)
            return FAIL(error, QRT_INVALID, "-b needs arrays whose first axis counts samples");
        add_set(b, *whole, sets);
        return QRT_OK;
    }
    if (rows < batch)
        return FAIL(error, QRT_INVALID, "has %lld samples, too few for a batch of %lld",
                    (long long)rows, (long long)batch);
    if (rows % batch)
        log_warning("the last %lld samples do not fill a batch, and are left out",
                    (long long)(rows % batch));
    for (int64_t first = 0; first + batch <= rows; first += batch) {
        input_set set = new_set(b);
        for (size_t i = 0; i < set.count; i++) {
            tensor t = whole->tensors[i].tensor;
            t.data = (char *)t.data + tensor_bytes(&t) / rows * first;
            t.shape[0] = batch;
            set.tensors[i].tensor = t;
        }
        add_set(b, set, sets);
    }
    return QRT_OK;
}

static qrt_status add_arrays(const input_builder *b, const named_tensor *arrays, size_t count,
                             input_sets *sets, qrt_error *error)
{
    input_set whole = new_set(b);
    TRY(match_arrays(arrays, count, &whole, error));
    TRY(cut_into_batches(b, &whole, sets, error));
    for (size_t i = 0; i < whole.count; i++)
        TRY(check_range(b, i, &sets->items[sets->count - 1].tensors[i].tensor, error));
    return QRT_OK;
}

qrt_status inputs_prepare(arena *a, const graph *g, const input_options *options, input_sets *sets,
                          qrt_error *error)
{
    input_builder b = {.arena = a, .graph = g, .options = options, .random = 1};
    TRY(shapes_assign(a, &options->shape, g, &b.ranges, error));
    TRY(shapes_assign(a, &options->data_shape, g, &b.data_shapes, error));
    if (!options->files[0])
        return generate(&b, sets, error);
    for (const char *const *file = options->files; *file; file++) {
        named_tensor *arrays;
        size_t count;
        TRY(npz_read(a, *file, &arrays, &count, error));
        const qrt_status status = add_arrays(&b, arrays, count, sets, error);
        if (status != QRT_OK)
            return FAIL_AT(error, status, "%s", *file);
    }
    return QRT_OK;
}

const char *input_set_text(arena *a, const input_set *set)
{
    const char *text = "";
    for (size_t i = 0; i < set->count; i++) {
        const tensor *t = &set->tensors[i].tensor;
        text = arena_printf(a, "%s%s%s%s", text, i ? "," : "", set->tensors[i].name,
                            shape_text(t->shape, t->rank).text);
    }
    return text;
}
