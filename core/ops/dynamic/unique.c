/* Unique. An item is one index along the axis or, without an axis, one element. */
#include "core/ops/dynamic/sizing.h"

#include <math.h>
#include <stdlib.h>

enum { UNIQUE_VALUES, UNIQUE_FIRSTS, UNIQUE_INVERSE, UNIQUE_COUNTS, UNIQUE_OUTPUTS };

static qrt_status infer_unique(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0];
    TRY(require_type(x, NUMBER_TYPES | TYPE_SET(QRT_BOOL), error));
    dim_shape shape = {1, {value_count(g, x)}};
    int axis = 0;
    if (node_attribute(n, "axis", ATTRIBUTE_INT)) {
        TRY(read_axis(n, 0, x->rank, &axis, error));
        shape = shape_of(x);
    }
    const dim *items = shape.dims[axis], *distinct = shape.dims[axis] = computed_extent(g, n);
    set_output(n, UNIQUE_VALUES, x->type, &shape);
    for (int i = UNIQUE_FIRSTS; i < n->output_count; i++)
        set_output(n, i, QRT_I64, &(dim_shape){1, {i == UNIQUE_INVERSE ? items : distinct}});
    return QRT_OK;
}

/* `x` as [outer, count, inner]. */
typedef struct items {
    const tensor *x;
    int64_t outer, count, inner;
} items;

/* A run of equal items in the sorted order. */
typedef struct group {
    int64_t first; /* the item that comes first in x */
    int64_t start, size;
} group;

/* NaN comes last, and equals itself. */
static int compare_elements(const tensor *x, int64_t i, int64_t j)
{
    if (!type_is_float(x->type))
        return (integer_at(x, i) > integer_at(x, j)) - (integer_at(x, i) < integer_at(x, j));
    const double a = real_at(x, i), b = real_at(x, j);
    return isnan(a) || isnan(b) ? !isnan(b) - !isnan(a) : (a > b) - (a < b);
}

static int compare_items(const items *all, int64_t a, int64_t b)
{
    for (int64_t outer = 0; all->inner && outer < all->outer; outer++) {
        for (int64_t inner = 0; inner < all->inner; inner++) {
            const int order =
                compare_elements(all->x, (outer * all->count + a) * all->inner + inner,
                                 (outer * all->count + b) * all->inner + inner);
            if (order)
                return order;
        }
    }
    return 0;
}

static int by_value_then_place(const void *left, const void *right, void *all)
{
    const int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    const int order = compare_items(all, a, b);
    return order ? order : (a > b) - (a < b);
}

static int by_first(const void *left, const void *right)
{
    const group *a = left, *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

/* Sorts the items into `order`, and returns the number of groups. */
static int64_t find_groups(items *all, int64_t *order, group *groups)
{
    for (int64_t i = 0; i < all->count; i++)
        order[i] = i;
    qsort_r(order, (size_t)all->count, sizeof *order, by_value_then_place, all);
    int64_t count = 0;
    for (int64_t i = 0; i < all->count; i++) {
        if (i == 0 || compare_items(all, order[i - 1], order[i]) != 0)
            groups[count++] = (group){order[i], i, 0};
        groups[count - 1].size++;
    }
    return count;
}

static void write_group(const sizing_call *call, const items *all, const int64_t *order,
                        const group *g, int64_t at, int64_t count)
{
    const tensor *y = call->outputs;
    const int wanted = call->node->output_count;
    for (int64_t outer = 0; all->inner && outer < all->outer; outer++)
        copy_elements(y, (outer * count + at) * all->inner, all->x,
                      (outer * all->count + g->first) * all->inner, all->inner);
    if (wanted > UNIQUE_FIRSTS)
        set_integer(&y[UNIQUE_FIRSTS], at, g->first);
    for (int64_t i = 0; wanted > UNIQUE_INVERSE && i < g->size; i++)
        set_integer(&y[UNIQUE_INVERSE], order[g->start + i], at);
    if (wanted > UNIQUE_COUNTS)
        set_integer(&y[UNIQUE_COUNTS], at, g->size);
}

static qrt_status write_unique(const sizing_call *call, items *all, int axis, int64_t *order,
                               group *groups)
{
    const int64_t count = find_groups(all, order, groups);
    if (!node_int(call->node, "sorted", 1))
        qsort(groups, (size_t)count, sizeof *groups, by_first);
    for (int i = 0; i < call->node->output_count; i++) {
        if (i != UNIQUE_INVERSE)
            call->outputs[i].shape[i == UNIQUE_VALUES ? axis : 0] = count;
        TRY(call->allocate(call, i));
    }
    for (int64_t at = 0; at < count; at++)
        write_group(call, all, order, &groups[at], at, count);
    return QRT_OK;
}

static qrt_status run_unique(const sizing_call *call)
{
    const tensor *x = call->inputs;
    const int axis = axis_from_front(node_int(call->node, "axis", 0), x->rank);
    items all = {x, 1, tensor_count(x), 1};
    if (node_attribute(call->node, "axis", ATTRIBUTE_INT))
        all = (items){x, extent_product(x, 0, axis), x->shape[axis], axis_stride(x, axis)};
    int64_t *order = memory_alloc((size_t)all.count * sizeof *order);
    group *groups = memory_alloc((size_t)all.count * sizeof *groups);
    const qrt_status status = order && groups ? write_unique(call, &all, axis, order, groups)
                                              : FAIL(call->error, QRT_NO_MEMORY, "out of memory");
    memory_free(order);
    memory_free(groups);
    return status;
}

const op_row op_unique = {"Unique",
                          0,
                          1,
                          1,
                          UNIQUE_OUTPUTS,
                          "axis extents sorted",
                          infer_unique,
                          run_only_in_requests,
                          .size_and_run = run_unique};
