/* Slice. The shape rule clamps the bounds as dims, and the kernel does so again as numbers. */
#include "core/graph/assumptions.h"
#include "core/ops/elements.h"
#include "core/ops/kernel.h"
#include "core/ops/rule.h"

/* Makes a negative bound count from the front. A symbolic bound that could have either sign is
 * assumed to have its likelier sign, so that `-length` and `length - 1` stay simple. */
static const dim *from_front(const node *n, const dim *extent, const dim *bound)
{
    dim_table *table = extent->table;
    const int64_t low = bound->low, high = bound->high;
    if (low >= 0)
        return bound;
    if (high < 0)
        return high < -MAX_ELEMENTS ? dim_constant(table, -1) : dim_add(bound, extent);
    const dim *zero = dim_constant(table, 0), *one = dim_constant(table, 1);
    const dim *negated = dim_sub(zero, bound);
    /* `-length` and `length - 1` change sign only if the length is 0. */
    const assumption_level level = low == -1 || high == 0 ? ASSUME_FORMULAS : ASSUME_SIGNS;
    if (low + high >= 0 && dim_assume_at_most(level, zero, bound, n->name))
        return bound;
    if (low + high < 0 && dim_assume_at_most(level, one, negated, n->name))
        return dim_add(bound, extent);
    return dim_add(bound, dim_mul(extent, dim_min(dim_max(negated, zero), one)));
}

static bool is_past_any_end(const dim *bound)
{
    return dim_fixed(bound) >= INT32_MAX;
}

static const dim *slice_length(const node *n, const dim *start, const dim *end, int64_t step,
                               const dim *whole)
{
    const dim *zero = dim_constant(whole->table, 0), *one = dim_constant(whole->table, 1);
    bool varies = whole->kind != DIM_CONSTANT;
    /* Exporters write "to the end" as the greatest int64 or int32. */
    bool to_the_end = varies && step > 0 && is_past_any_end(end);
    /* A slice of just the first or last element gets the constant extent 1, so it can broadcast. */
    if (step > 0 && dim_is(start, 0) && end->kind == DIM_MIN && dim_is(end->right, 1) &&
        dim_assume_at_most(ASSUME_USUAL, one, end, n->name))
        end = one;
    if (varies && step > 0 &&
        ((dim_is(start, 0) && dim_is(end, 1)) || (dim_is(start, -1) && to_the_end)) &&
        dim_assume_at_most(ASSUME_USUAL, one, whole, n->name))
        return one;
    start = dim_max(from_front(n, whole, start), zero);
    end = from_front(n, whole, end);
    if (step > 0)
        return count_steps(start, to_the_end ? whole : dim_min(end, whole), step);
    return count_steps(dim_min(start, dim_sub(whole, one)), dim_max(end, dim_sub(zero, one)), step);
}

static qrt_status infer_slice(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[SLICE_X];
    dim_shape given[SLICE_INPUTS] = {0};
    for (int slot = SLICE_STARTS; slot < n->input_count; slot++) {
        if (!n->inputs[slot])
            continue;
        TRY(read_dims(g, n->inputs[slot], QRT_MAX_RANK, given[slot].dims, &given[slot].rank,
                      error));
        if (given[slot].rank != given[SLICE_STARTS].rank)
            return FAIL(error, QRT_INVALID, "starts, ends, axes and steps differ in length");
    }
    int count = given[SLICE_STARTS].rank;
    TRY(require_rank(x, count, QRT_MAX_RANK, error));
    axis_list axes;
    TRY(read_axes(g, node_input(n, SLICE_AXES), x->rank, &axes, error));

    dim_shape shape = shape_of(x);
    for (int i = 0; i < count; i++) {
        const dim *step = given[SLICE_STEPS].dims[i];
        if (step && step->kind != DIM_CONSTANT)
            return FAIL(error, QRT_UNSUPPORTED, "step %s is not a constant",
                        extent_text(step).text);
        if (step && step->value == 0)
            return FAIL(error, QRT_INVALID, "a step is 0");
        const dim **extent = &shape.dims[axes.count ? axes.axes[i] : i];
        *extent = slice_length(n, given[SLICE_STARTS].dims[i], given[SLICE_ENDS].dims[i],
                               step ? step->value : 1, dim_resolve(*extent));
    }
    set_output(n, 0, x->type, &shape);
    move_elements(g, n, 1);
    return QRT_OK;
}

static qrt_status run_slice(const kernel_call *call)
{
    const tensor *x = &call->inputs[SLICE_X], *y = call->outputs;
    const tensor *starts = &call->inputs[SLICE_STARTS];
    const tensor *axes = optional_input(call, SLICE_AXES);
    const tensor *steps = optional_input(call, SLICE_STEPS);
    if (tensor_count(y) == 0)
        return QRT_OK;
    int64_t strides[QRT_MAX_RANK] = {0}, first = 0;
    for (int axis = 0; axis < x->rank; axis++)
        strides[axis] = axis_stride(x, axis);
    for (int64_t i = 0; i < tensor_count(starts); i++) {
        int axis = axis_from_front(axes ? integer_at(axes, i) : i, x->rank);
        int64_t extent = x->shape[axis], start = integer_at(starts, i);
        int64_t step = steps && y->shape[axis] > 1 ? integer_at(steps, i) : 1;
        start = least_int(greatest_int(start < 0 ? start + extent : start, 0), extent - 1);
        int64_t last = wrapping_add(start, wrapping_mul(y->shape[axis] - 1, step));
        /* The shape rule clamps differently only if the model's own arithmetic overflows. */
        if (start < 0 || last < 0 || last >= extent)
            return FAIL(call->error, QRT_INVALID, "the bounds of axis %d overflow", axis);
        first += start * strides[axis];
        strides[axis] *= step;
    }
    walk w = {0};
    for (int axis = 0; axis < x->rank; axis++)
        walk_add_axis(&w, y->shape[axis], STRIDES(strides[axis]));
    copy_walk(y, x, first, &w);
    return QRT_OK;
}

const op_row op_slice = {"Slice", 0, 3, SLICE_INPUTS, 1, NULL, infer_slice, run_slice};
