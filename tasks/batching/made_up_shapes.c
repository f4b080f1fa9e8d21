/* Each free extent starts at a typical size. It is doubled while convolutions and pools would
 * shrink it too far, and then changed as little as possible to pass the graph's shape checks. */
#include "tasks/batching/made_up.h"

#include "core/base/order.h"
#include "core/ops/op.h"
#include "core/runtime/execute/inputs.h"

enum {
    USUAL_EXTENT = 64,
    FARTHEST_MOVE = 1024,     /* to meet a check; beyond that, extents are only doubled */
    LONGEST_EXTENT = 1 << 20, /* over a minute of sound */
    MOST_ELEMENTS = 1 << 22   /* extents are not doubled past this, unless a check needs it */
};

/* The least output extent wanted of convolutions and pools over 1, 2 or 3 spatial axes: about a
 * second of speech, an image classifier's last feature map, and a small volume. */
static const int64_t wanted_outputs[] = {0, 32, 7, 2};

typedef struct chooser {
    const frozen_graph *frozen;
    LIST(const dim *) symbols; /* the free extents, other than a batch */
    int64_t *extents;          /* by a dim's id */
} chooser;

static int64_t extent_of(const chooser *c, const value *v, int axis)
{
    return c->extents[v->shape[axis]->id];
}

/* Sets the symbols of `group`, each within its limit, and the extents that follow from them. */
static void set_extent(const chooser *c, const dim *const *group, size_t count, int64_t extent)
{
    for (size_t i = 0; i < count; i++)
        c->extents[group[i]->id] = least_int(extent, group[i]->limit);
    dim_evaluate(c->frozen->graph->dims, c->extents);
}

/* ---- A size that is representative ---- */

static double shortfall(const chooser *c)
{
    double missing = 0;
    FOR_EACH_NODE (n, c->frozen->graph) {
        const value *y = n->outputs[0];
        for (int axis = 1; op_has_window(n->op) && axis < y->rank - 1; axis++) {
            const int64_t wanted = wanted_outputs[least_int(y->rank - 2, 3)];
            missing += (double)(wanted - least_int(greatest_int(extent_of(c, y, axis), 0), wanted));
        }
    }
    return missing;
}

static double input_elements(const chooser *c)
{
    const graph *g = c->frozen->graph;
    double elements = 0;
    for (size_t i = 0; i < g->inputs.count; i++)
        elements += (double)c->extents[c->frozen->values[g->inputs.items[i]->id].count];
    return elements;
}

static bool is_too_small(const chooser *c, const dim *symbol)
{
    const int64_t extent = c->extents[symbol->id];
    const double missing = shortfall(c);
    set_extent(c, &symbol, 1, LONGEST_EXTENT);
    const bool would_gain = shortfall(c) < missing;
    set_extent(c, &symbol, 1, extent);
    return would_gain;
}

/* Doubles the extents in turn, so that an image stays square. */
static void grow_for_windows(const chooser *c)
{
    for (bool grew = true; grew && 2 * input_elements(c) <= MOST_ELEMENTS;) {
        grew = false;
        for (size_t i = 0; i < c->symbols.count; i++) {
            const dim **symbol = &c->symbols.items[i];
            if (!is_too_small(c, *symbol))
                continue;
            set_extent(c, symbol, 1, 2 * c->extents[(*symbol)->id]);
            grew = true;
        }
    }
}

/* ---- A size that is legal ---- */

static bool improves(const chooser *c, const dim *const *group, size_t count, int64_t extent,
                     size_t failures)
{
    if (extent < 1)
        return false;
    set_extent(c, group, count, extent);
    return inputs_failed_checks(c->frozen, c->extents) < failures;
}

/* Moves the symbols of `group` to the nearest common extent that fails fewer checks, if any. */
static bool move(arena *a, const chooser *c, const dim *const *group, size_t count)
{
    const size_t size = c->frozen->dim_count * sizeof *c->extents;
    const int64_t *before = arena_copy(a, c->extents, size);
    const int64_t start = before[group[0]->id];
    const size_t failures = inputs_failed_checks(c->frozen, before);
    for (int64_t step = 0; step <= FARTHEST_MOVE; step++)
        if (improves(c, group, count, start + step, failures) ||
            improves(c, group, count, start - step, failures))
            return true;
    for (int64_t extent = FARTHEST_MOVE; extent <= LONGEST_EXTENT; extent *= 2)
        if (improves(c, group, count, extent, failures))
            return true;
    memcpy(c->extents, before, size);
    return false;
}

/* Neighbours move together too, as when one Reshape needs a height and a width to be multiples. */
static bool move_any(arena *a, const chooser *c)
{
    for (size_t count = 1; count <= least_size(c->symbols.count, 3); count++)
        for (size_t first = 0; first + count <= c->symbols.count; first++)
            if (move(a, c, c->symbols.items + first, count))
                return true;
    return false;
}

/* ---- Both ---- */

/* A batch axis is recognized by its name or as an image's first axis, even without `has_batch`. */
static bool is_batch(const value *input, int axis, bool has_batch)
{
    const char *name = input->shape[axis]->name;
    return (axis == 0 && (has_batch || input->rank > 3)) || (name && strcasestr(name, "batch"));
}

static void start_extents(arena *a, chooser *c, bool has_batch)
{
    const graph *g = c->frozen->graph;
    for (size_t i = 0; i < g->inputs.count; i++) {
        const value *input = g->inputs.items[i];
        for (int axis = 0; axis < input->rank; axis++) {
            const dim *d = input->shape[axis];
            if (d->kind != DIM_SYMBOL || c->extents[d->id] > 0)
                continue;
            const bool batch = is_batch(input, axis, has_batch);
            set_extent(c, &d, 1, batch ? 1 : USUAL_EXTENT);
            if (!batch)
                LIST_PUSH(a, c->symbols, d);
        }
    }
    dim_evaluate(g->dims, c->extents);
}

qrt_status made_up_shapes(arena *a, const graph *g, bool has_batch, tensor *tensors,
                          qrt_error *error)
{
    graph *copy = graph_clone(a, g);
    chooser c = {.frozen = graph_freeze(copy, true)};
    c.extents = ARENA_NEW(copy->arena, int64_t, c.frozen->dim_count);
    start_extents(copy->arena, &c, has_batch);
    grow_for_windows(&c);
    for (bool moved = true; moved && inputs_failed_checks(c.frozen, c.extents) > 0;)
        moved = move_any(copy->arena, &c);
    for (size_t i = 0; i < g->inputs.count; i++) {
        const value *input = copy->inputs.items[i];
        tensors[i] = (tensor){.type = input->type, .rank = input->rank};
        for (int axis = 0; axis < input->rank; axis++)
            tensors[i].shape[axis] = extent_of(&c, input, axis);
    }
    const qrt_status status = inputs_measure(c.frozen, tensors, c.extents, error);
    arena_destroy(copy->arena);
    return status == QRT_OK ? QRT_OK
                            : FAIL_AT(error, status, "found no shapes that %s takes", g->source);
}
