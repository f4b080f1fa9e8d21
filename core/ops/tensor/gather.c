/* Gathers and scatters. A scatter writes the positions that the matching gather would read. */
#include "core/ops/elements.h"
#include "core/ops/kernel.h"
#include "core/ops/rule.h"

/* ---- Gather ---- */

static qrt_status infer_gather(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0], *indices = n->inputs[1];
    int axis;
    TRY(require_type(indices, INDEX_TYPES, error));
    TRY(read_axis(n, 0, x->rank, &axis, error));
    dim_shape shape = {0};
    TRY(append_axes(&shape, x, 0, axis, error));
    TRY(append_axes(&shape, indices, 0, indices->rank, error));
    TRY(append_axes(&shape, x, axis + 1, x->rank, error));
    set_output(n, 0, x->type, &shape);
    move_elements(g, n, 1);
    return QRT_OK;
}

static qrt_status run_gather(const kernel_call *call)
{
    const tensor *x = &call->inputs[0], *indices = &call->inputs[1], *y = call->outputs;
    int axis = axis_from_front(node_int(call->node, "axis", 0), x->rank);
    int64_t groups = tensor_count(y) ? extent_product(x, 0, axis) : 0;
    int64_t count = tensor_count(indices), bound = x->shape[axis], width = axis_stride(x, axis);
    for (int64_t group = 0; group < groups; group++)
        for (int64_t i = 0; i < count; i++) {
            int64_t index;
            TRY(read_index(indices, i, bound, &index, call->error));
            copy_elements(y, (group * count + i) * width, x, (group * bound + index) * width,
                          width);
        }
    return QRT_OK;
}

const op_row op_gather = {"Gather", 0, 2, 2, 1, "axis", infer_gather, run_gather};

/* ---- What gathers and scatters share ---- */

enum { SCATTER_UPDATES = 2 };

typedef enum reduction { REPLACE, ADD, MULTIPLY, KEEP_MAX, KEEP_MIN } reduction;
static const char *const reductions[] = {"none", "add", "mul", "max", "min", NULL};

static bool scatters(const node *n)
{
    return n->op == OP_SCATTER_ELEMENTS || n->op == OP_SCATTER_ND;
}

/* `picked` is the shape of the elements that the indices name. */
static qrt_status infer_picked(graph *g, node *n, const dim_shape *picked, qrt_error *error)
{
    const value *x = n->inputs[0];
    if (!scatters(n)) {
        set_output(n, 0, x->type, picked);
        move_elements(g, n, 1);
        return QRT_OK;
    }
    int r;
    TRY(read_word(n, "reduction", reductions, &r, error));
    if (r != REPLACE)
        TRY(require_type(x, NUMBER_TYPES, error));
    TRY(require_same_type(n->inputs[SCATTER_UPDATES], x, error));
    TRY(require_shape(n, n->inputs[SCATTER_UPDATES], picked, error));
    dim_shape shape = shape_of(x);
    set_output(n, 0, x->type, &shape);
    return QRT_OK;
}

static void combine(reduction r, const tensor *y, int64_t at, const tensor *updates, int64_t from)
{
    if (type_is_float(y->type)) {
        double a = real_at(y, at), b = real_at(updates, from);
        const double results[] = {b, a + b, a * b, larger_real(a, b), smaller_real(a, b)};
        set_real(y, at, results[r]);
    } else {
        int64_t a = integer_at(y, at), b = integer_at(updates, from);
        const int64_t results[] = {b, wrapping_add(a, b), wrapping_mul(a, b), greatest_int(a, b),
                                   least_int(a, b)};
        set_integer(y, at, results[r]);
    }
}

/* Reads the reduction and, for a scatter, starts the output as a copy of the data. */
static qrt_status start_moving(const kernel_call *call, int *r)
{
    if (scatters(call->node))
        copy_elements(call->outputs, 0, call->inputs, 0, tensor_count(call->outputs));
    return read_word(call->node, "reduction", reductions, r, call->error);
}

/* Moves `count` elements between `place` in the data and `picked` in the output or updates. */
static void move(const kernel_call *call, reduction r, int64_t picked, int64_t place, int64_t count)
{
    if (!scatters(call->node))
        copy_elements(call->outputs, picked, call->inputs, place, count);
    else if (r == REPLACE)
        copy_elements(call->outputs, place, &call->inputs[SCATTER_UPDATES], picked, count);
    else
        for (int64_t i = 0; i < count; i++)
            combine(r, call->outputs, place + i, &call->inputs[SCATTER_UPDATES], picked + i);
}

/* ---- GatherElements and ScatterElements ---- */

static qrt_status infer_by_element(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0], *indices = n->inputs[1];
    int axis;
    TRY(require_type(indices, INDEX_TYPES, error));
    TRY(require_rank(indices, x->rank, x->rank, error));
    TRY(read_axis(n, 0, x->rank, &axis, error));
    for (int i = 0; i < x->rank; i++)
        if (i != axis && !dim_require_at_most(indices->shape[i], x->shape[i], n->name))
            return FAIL(error, QRT_INVALID, "indices of shape %s reach outside data of shape %s",
                        extents_text(indices->shape, x->rank).text,
                        extents_text(x->shape, x->rank).text);
    dim_shape shape = shape_of(indices);
    return infer_picked(g, n, &shape, error);
}

static qrt_status run_by_element(const kernel_call *call)
{
    const tensor *x = &call->inputs[0], *indices = &call->inputs[1];
    int axis = axis_from_front(node_int(call->node, "axis", 0), x->rank);
    int64_t stride = axis_stride(x, axis);
    int r;
    TRY(start_moving(call, &r));
    walk w = {0};
    for (int i = 0; i < x->rank; i++)
        walk_add_axis(&w, indices->shape[i], STRIDES(i == axis ? 0 : axis_stride(x, i)));
    while (walk_next(&w))
        for (int64_t i = 0; i < w.length; i++) {
            int64_t index;
            TRY(read_index(indices, w.position + i, x->shape[axis], &index, call->error));
            move(call, r, w.position + i, walk_at(&w, 0, i) + index * stride, 1);
        }
    return QRT_OK;
}

const op_row op_gather_elements = {
    "GatherElements", 0, 2, 2, 1, "axis", infer_by_element, run_by_element,
};
const op_row op_scatter_elements = {
    "ScatterElements", 0, 3, 3, 1, "axis reduction", infer_by_element, run_by_element,
};

/* ---- GatherND and ScatterND ---- */

static qrt_status infer_nd(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0], *indices = n->inputs[1];
    TRY(require_type(indices, INDEX_TYPES, error));
    int64_t batch_axes = node_int(n, "batch_dims", 0);
    if (batch_axes < 0 || batch_axes >= least_int(x->rank, indices->rank))
        return FAIL(error, QRT_INVALID, "batch_dims is %lld, but the ranks are %d and %d",
                    (long long)batch_axes, x->rank, indices->rank);
    const dim *depth = dim_resolve(indices->shape[indices->rank - 1]);
    if (dim_fixed(depth) < 1 || dim_fixed(depth) > x->rank - batch_axes)
        return FAIL(error, QRT_INVALID, "an index has %s coordinates, but the data has %d axes",
                    extent_text(depth).text, x->rank - (int)batch_axes);
    for (int i = 0; i < batch_axes; i++)
        TRY(require_equal(n, x->shape[i], indices->shape[i], "the batch extents", error));
    dim_shape shape = {0};
    TRY(append_axes(&shape, indices, 0, indices->rank - 1, error));
    TRY(append_axes(&shape, x, (int)(batch_axes + depth->value), x->rank, error));
    return infer_picked(g, n, &shape, error);
}

static qrt_status run_nd(const kernel_call *call)
{
    const tensor *x = &call->inputs[0], *indices = &call->inputs[1];
    int batch_axes = (int)node_int(call->node, "batch_dims", 0);
    int depth = (int)indices->shape[indices->rank - 1];
    int64_t count = extent_product(indices, 0, indices->rank - 1);
    int64_t per_batch = extent_product(indices, batch_axes, indices->rank - 1);
    int64_t width = extent_product(x, batch_axes + depth, x->rank);
    int r;
    TRY(start_moving(call, &r));
    for (int64_t i = 0; i < count; i++) {
        int64_t row = i / per_batch;
        for (int k = 0; k < depth; k++) {
            int64_t index, bound = x->shape[batch_axes + k];
            TRY(read_index(indices, i * depth + k, bound, &index, call->error));
            row = row * bound + index;
        }
        move(call, r, i * width, row * width, width);
    }
    return QRT_OK;
}

const op_row op_gather_nd = {"GatherND", 0, 2, 2, 1, "batch_dims", infer_nd, run_nd};
const op_row op_scatter_nd = {"ScatterND", 0, 3, 3, 1, "reduction", infer_nd, run_nd};
