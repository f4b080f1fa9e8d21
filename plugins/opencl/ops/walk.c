#include "ops/walk.h"

void broadcast_strides(const dispatch *d, const qrt_operand *operand, size_t rank, int64_t *strides)
{
    int64_t stride = 1;
    for (size_t back = 1; back <= rank; back++) {
        const size_t extent =
            back <= operand->rank ? extent_of(d, operand, operand->rank - back) : 1;
        strides[rank - back] = extent == 1 ? 0 : stride;
        stride *= (int64_t)extent;
    }
}

walk walk_over(const dispatch *d, const qrt_operand *operand)
{
    walk w = {.rank = operand->rank};
    for (size_t axis = 0; axis < w.rank; axis++)
        w.extents[axis] = extent_of(d, operand, axis);
    broadcast_strides(d, operand, w.rank, w.strides[0]);
    return w;
}

/* Whether `axis` can merge with the space's outermost axis: contiguous in every tensor. */
static bool continues(const index_space *space, const walk *w, size_t axis)
{
    if (space->rank == 0)
        return false;
    const size_t inner = space->rank - 1;
    for (size_t t = 0; t < SPACE_TENSORS; t++)
        if (w->strides[t][axis] != (int64_t)space->strides[inner][t] * space->extents[inner])
            return false;
    return true;
}

index_space walk_space(const walk *w)
{
    index_space space = {.count = 1};
    for (size_t axis = w->rank; axis-- > 0;) {
        const size_t extent = w->extents[axis];
        if (extent == 0)
            return (index_space){0};
        space.count *= extent;
        if (continues(&space, w, axis)) {
            space.extents[space.rank - 1] *= extent;
        } else if (extent > 1) {
            for (size_t t = 0; t < SPACE_TENSORS; t++)
                space.strides[space.rank][t] = (int)w->strides[t][axis];
            space.extents[space.rank++] = extent;
        }
    }
    return space;
}

qrt_status walk_prepare(preparation *p, step *s)
{
    s->kernel = "elementwise";
    return require_kernel(p, KERNEL_ELEMENTWISE);
}

qrt_status walk_enqueue(dispatch *d, const walk *w, unsigned operation,
                        const qrt_type types[SPACE_TENSORS], const location tensors[SPACE_TENSORS])
{
    elementwise_arguments a = {.space = walk_space(w), .operation = operation};
    for (size_t t = 0; t < SPACE_TENSORS; t++)
        a.types[t] = types[t];
    return launch(d, KERNEL_ELEMENTWISE, groups_for(d, KERNEL_ELEMENTWISE, a.space.count), &a,
                  tensors);
}

qrt_status walk_copy(dispatch *d, const step *s, const walk *w, location to, location from)
{
    const qrt_type type = s->node->inputs[0]->type;
    return walk_enqueue(d, w, DO_COPY, (qrt_type[SPACE_TENSORS]){type, type},
                        (location[SPACE_TENSORS]){to, from});
}
