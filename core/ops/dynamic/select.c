/* NonZero and Compress: ops that keep the elements that a mask picks. */
#include "core/ops/dynamic/sizing.h"

/* The first index from `at` on whose element is not zero, or `end`. */
static int64_t next_set(const tensor *t, int64_t at, int64_t end)
{
    if (type_bytes(t->type) != 1) {
        while (at < end && real_at(t, at) == 0)
            at++;
        return at;
    }
    const uint8_t *flags = t->data;
    for (uint64_t eight = 0; at + (int64_t)sizeof eight <= end; at += sizeof eight) {
        memcpy(&eight, flags + at, sizeof eight);
        if (eight)
            break;
    }
    while (at < end && !flags[at])
        at++;
    return at;
}

static int64_t count_set(const tensor *t, int64_t end)
{
    enum { BLOCK = 64 }; /* a fixed length, so that the compiler uses vectors */
    const uint8_t *flags = t->data;
    int64_t count = 0, at = 0;
    for (; type_bytes(t->type) == 1 && at + BLOCK <= end; at += BLOCK) {
        uint8_t in_block = 0;
        for (int i = 0; i < BLOCK; i++)
            in_block += flags[at + i] != 0;
        count += in_block;
    }
    for (at = next_set(t, at, end); at < end; at = next_set(t, at + 1, end))
        count++;
    return count;
}

/* ---- NonZero ---- */

/* The count, if it follows from constants and shapes; else NULL. Before ONNX had Range, PyTorch
 * wrote `arange` as the NonZero of a vector of ones. */
static const dim *known_count(graph *g, const value *x)
{
    if (x->data) {
        arena *scratch = arena_create(g->arena);
        const tensor content = constant_tensor(scratch, x);
        const int64_t count = count_set(&content, tensor_count(&content));
        arena_destroy(scratch);
        return dim_constant(g->dims, count);
    }
    const bool is_filled = x->producer && x->producer->op == OP_CONSTANT_OF_SHAPE;
    const attribute *filling =
        is_filled ? node_attribute(x->producer, "value", ATTRIBUTE_TENSOR) : NULL;
    return filling && count_set(filling->data, 1) ? value_count(g, x) : NULL;
}

static qrt_status infer_non_zero(graph *g, node *n, qrt_error *error)
{
    (void)error;
    const value *x = n->inputs[0];
    const dim *count = node_attribute(n, "extents", ATTRIBUTE_DIMS) ? NULL : known_count(g, x);
    if (count)
        node_set_attribute(g, n, ATTR_DIMS("extents", &count, 1));
    /* As in ONNX Runtime, a scalar counts as a vector. */
    const dim *axes = dim_constant(g->dims, greatest_int(x->rank, 1));
    set_output(n, 0, QRT_I64, &(dim_shape){2, {axes, computed_extent(g, n)}});
    return QRT_OK;
}

static qrt_status run_non_zero(const sizing_call *call)
{
    const tensor *x = call->inputs;
    const int64_t end = tensor_count(x), count = call->outputs->shape[1] = count_set(x, end);
    TRY(call->allocate(call, 0));
    int64_t *column = call->outputs->data;
    for (int64_t found = 0, at = -1; found < count; found++, column++) {
        int64_t rest = at = next_set(x, at + 1, end);
        for (int axis = x->rank - 1; axis > 0; rest /= x->shape[axis--])
            column[axis * count] = rest % x->shape[axis];
        *column = rest;
    }
    return QRT_OK;
}

const op_row op_non_zero = {"NonZero",
                            0,
                            1,
                            1,
                            1,
                            "extents",
                            infer_non_zero,
                            run_only_in_requests,
                            .size_and_run = run_non_zero};

/* ---- Compress ---- */

static bool has_axis(const node *n)
{
    return node_attribute(n, "axis", ATTRIBUTE_INT) != NULL;
}

static qrt_status infer_compress(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0];
    TRY(require_type(n->inputs[1], TYPE_SET(QRT_BOOL), error));
    TRY(require_rank(n->inputs[1], 1, 1, error));
    dim_shape shape = has_axis(n) ? shape_of(x) : (dim_shape){.rank = 1};
    int axis = 0;
    if (has_axis(n))
        TRY(read_axis(n, 0, x->rank, &axis, error));
    shape.dims[axis] = computed_extent(g, n);
    set_output(n, 0, x->type, &shape);
    return QRT_OK;
}

static qrt_status run_compress(const sizing_call *call)
{
    const tensor *mask = &call->inputs[1];
    tensor x = call->inputs[0], *y = call->outputs;
    if (!has_axis(call->node))
        x = (tensor){x.type, 1, {tensor_count(&x)}, x.data};
    const int axis = axis_from_front(node_int(call->node, "axis", 0), x.rank);
    const int64_t end = least_int(mask->shape[0], x.shape[axis]), inner = axis_stride(&x, axis);
    y->shape[axis] = count_set(mask, end);
    TRY(call->allocate(call, 0));
    const int64_t groups = tensor_count(y) ? extent_product(&x, 0, axis) : 0;
    for (int64_t group = 0, done = 0; group < groups; group++)
        for (int64_t at = next_set(mask, 0, end); at < end; at = next_set(mask, at + 1, end))
            copy_elements(y, done++ * inner, &x, (group * x.shape[axis] + at) * inner, inner);
    return QRT_OK;
}

const op_row op_compress = {"Compress",
                            0,
                            2,
                            2,
                            1,
                            "axis extents",
                            infer_compress,
                            run_only_in_requests,
                            .size_and_run = run_compress};
