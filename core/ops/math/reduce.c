/* Ops that combine the elements along axes. */
#include "core/ops/elements.h"
#include "core/ops/kernel.h"
#include "core/ops/rule.h"

#include <math.h>

static dim_shape reduced_shape(const graph *g, const node *n, const bool *reduced)
{
    const value *x = n->inputs[0];
    dim_shape shape = {0};
    for (int i = 0; i < x->rank; i++) {
        if (!reduced[i])
            shape.dims[shape.rank++] = x->shape[i];
        else if (node_int(n, "keepdims", 1))
            shape.dims[shape.rank++] = dim_constant(g->dims, 1);
    }
    return shape;
}

/* ---- Reductions ---- */

static void default_axes(const node *n, bool *reduced)
{
    for (int i = 0; i < QRT_MAX_RANK; i++)
        reduced[i] = !node_int(n, "noop_with_empty_axes", 0);
}

/* Exporters count a tensor's elements as the ReduceProd of its shape, and write Python's min of two
 * extents as a ReduceMin. */
static void reduce_elements(graph *g, node *n)
{
    const int count = known_elements(g, n->inputs[0]);
    const dim_kind kind = n->op == OP_REDUCE_PROD  ? DIM_PRODUCT
                          : n->op == OP_REDUCE_MIN ? DIM_MIN
                          : n->op == OP_REDUCE_MAX ? DIM_MAX
                                                   : DIM_CONSTANT;
    if (count < (kind != DIM_PRODUCT) || kind == DIM_CONSTANT ||
        element_capacity(n->outputs[0]) != 1)
        return;
    const dim *result = count ? value_element(g, n->inputs[0], 0) : dim_constant(g->dims, 1);
    for (int i = 1; i < count; i++)
        result = dim_combine(kind, result, value_element(g, n->inputs[0], i));
    if (!dim_is(result, INT64_MAX) && !dim_is(result, INT64_MIN)) /* else it has saturated */
        set_elements(g, n->outputs[0], &result);
}

static qrt_status infer_reduce(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0];
    bool takes_bool = n->op == OP_REDUCE_MAX || n->op == OP_REDUCE_MIN;
    TRY(require_type(x, NUMBER_TYPES | (takes_bool ? TYPE_SET(QRT_BOOL) : 0), error));
    axis_list axes;
    TRY(read_axes(g, node_input(n, 1), x->rank, &axes, error));
    if (axes.count == 0)
        default_axes(n, axes.has);
    dim_shape shape = reduced_shape(g, n, axes.has);
    set_output(n, 0, x->type, &shape);
    reduce_elements(g, n);
    return QRT_OK;
}

static double reduce_reals(op_id op, const tensor *x, int64_t start, walk *w)
{
    double result = op == OP_REDUCE_PROD;
    if (op == OP_REDUCE_MAX || op == OP_REDUCE_MIN)
        result = op == OP_REDUCE_MAX ? -INFINITY : INFINITY;
    int64_t count = 0;
    for (; walk_next(w); count += w->length)
        for (int64_t i = 0; i < w->length; i++) {
            double element = real_at(x, start + walk_at(w, 0, i));
            if (op == OP_REDUCE_MAX)
                result = larger_real(result, element);
            else if (op == OP_REDUCE_MIN)
                result = smaller_real(result, element);
            else if (op == OP_REDUCE_PROD)
                result *= element;
            else
                result += op == OP_REDUCE_L2 ? element * element : element;
        }
    if (op == OP_REDUCE_MEAN)
        return result / (double)count;
    return op == OP_REDUCE_L2 ? sqrt(result) : result;
}

/* The walk must visit at least one element. */
static int64_t reduce_integers(op_id op, const tensor *x, int64_t start, walk *w)
{
    int64_t result = op == OP_REDUCE_PROD;
    if (op == OP_REDUCE_MAX || op == OP_REDUCE_MIN)
        result = integer_at(x, start);
    int64_t count = 0;
    for (; walk_next(w); count += w->length)
        for (int64_t i = 0; i < w->length; i++) {
            int64_t element = integer_at(x, start + walk_at(w, 0, i));
            if (op == OP_REDUCE_MAX)
                result = greatest_int(result, element);
            else if (op == OP_REDUCE_MIN)
                result = least_int(result, element);
            else if (op == OP_REDUCE_PROD)
                result = wrapping_mul(result, element);
            else
                result = wrapping_add(result, element);
        }
    return op == OP_REDUCE_MEAN ? result / greatest_int(count, 1) : result;
}

static qrt_status run_reduce(const kernel_call *call)
{
    const tensor *x = call->inputs, *axes = optional_input(call, 1), *y = call->outputs;
    op_id op = call->node->op;
    bool reduced[QRT_MAX_RANK] = {0};
    int64_t axis_count = axes ? tensor_count(axes) : 0;
    for (int64_t i = 0; i < axis_count; i++)
        reduced[axis_from_front(integer_at(axes, i), x->rank)] = true;
    if (axis_count == 0)
        default_axes(call->node, reduced);
    walk kept = {0}, inner = {0};
    for (int i = 0; i < x->rank; i++)
        walk_add_axis(reduced[i] ? &inner : &kept, x->shape[i], STRIDES(axis_stride(x, i)));

    /* With nothing to reduce, an infinity saturates to the limit of an integer type. */
    bool as_reals = type_is_float(x->type) || op == OP_REDUCE_L2 || inner.empty;
    while (walk_next(&kept))
        for (int64_t i = 0; i < kept.length; i++) {
            int64_t start = walk_at(&kept, 0, i);
            if (inner.empty && x->type == QRT_BOOL)
                set_integer(y, kept.position + i, op == OP_REDUCE_MIN);
            else if (as_reals)
                set_real(y, kept.position + i, reduce_reals(op, x, start, &inner));
            else
                set_integer(y, kept.position + i, reduce_integers(op, x, start, &inner));
        }
    return QRT_OK;
}

#define REDUCE_ROW(name)                                                                           \
    {                                                                                              \
        name, 0, 1, 2, 1, "keepdims noop_with_empty_axes", infer_reduce, run_reduce                \
    }

const op_row op_reduce_mean = REDUCE_ROW("ReduceMean");
const op_row op_reduce_sum = REDUCE_ROW("ReduceSum");
const op_row op_reduce_max = REDUCE_ROW("ReduceMax");
const op_row op_reduce_min = REDUCE_ROW("ReduceMin");
const op_row op_reduce_prod = REDUCE_ROW("ReduceProd");
const op_row op_reduce_l2 = REDUCE_ROW("ReduceL2");

/* ---- ArgMax, ArgMin and TopK ---- */

static qrt_status infer_arg_max(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0];
    int axis;
    TRY(require_type(x, NUMBER_TYPES, error));
    TRY(read_axis(n, 0, x->rank, &axis, error));
    TRY(require_at_least(n, x->shape[axis], 1, "the size of the reduced axis", error));
    bool reduced[QRT_MAX_RANK] = {0};
    reduced[axis] = true;
    dim_shape shape = reduced_shape(g, n, reduced);
    set_output(n, 0, QRT_I64, &shape);
    return QRT_OK;
}

static bool exceeds(const tensor *x, int64_t a, int64_t b, bool or_equals)
{
    if (x->type == QRT_I64) /* every other type fits a double */
        return or_equals ? integer_at(x, a) >= integer_at(x, b)
                         : integer_at(x, a) > integer_at(x, b);
    return or_equals ? real_at(x, a) >= real_at(x, b) : real_at(x, a) > real_at(x, b);
}

static qrt_status run_arg_max(const kernel_call *call)
{
    const tensor *x = call->inputs;
    lines l = lines_along(x, axis_from_front(node_int(call->node, "axis", 0), x->rank));
    bool last = node_int(call->node, "select_last_index", 0);
    for (int64_t line = 0; line < l.count; line++) {
        int64_t start = line_start(&l, line), best = 0;
        for (int64_t i = 1; i < l.length; i++)
            if (call->node->op == OP_ARG_MAX
                    ? exceeds(x, start + i * l.step, start + best * l.step, last)
                    : exceeds(x, start + best * l.step, start + i * l.step, last))
                best = i;
        set_integer(call->outputs, line, best);
    }
    return QRT_OK;
}

const op_row op_arg_max = {
    "ArgMax", 0, 1, 1, 1, "axis keepdims select_last_index", infer_arg_max, run_arg_max,
};

const op_row op_arg_min = {
    "ArgMin", 0, 1, 1, 1, "axis keepdims select_last_index", infer_arg_max, run_arg_max,
};

static qrt_status infer_top_k(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0];
    int axis;
    dim_shape k;
    TRY(require_type(x, NUMBER_TYPES, error));
    TRY(read_axis(n, -1, x->rank, &axis, error));
    TRY(read_shape(g, n, n->inputs[1], &k, error));
    if (k.rank != 1 || n->output_count != 2)
        return FAIL(error, QRT_INVALID, "needs a K of one element, and two outputs");
    if (!dim_require_at_most(k.dims[0], x->shape[axis], n->name))
        return FAIL(error, QRT_INVALID, "k is %s, but the axis has %s elements",
                    extent_text(k.dims[0]).text, extent_text(x->shape[axis]).text);
    dim_shape shape = shape_of(x);
    shape.dims[axis] = k.dims[0];
    set_output(n, 0, x->type, &shape);
    set_output(n, 1, QRT_I64, &shape);
    return QRT_OK;
}

/* A heap of the best positions found so far in one line, with the worst of them at the root. The
 * heap is stored in that line of the indices output, whose elements are also `step` apart. */
typedef struct ranking {
    const tensor *x;
    int64_t start, step;
    bool largest;
    int64_t *heap;
} ranking;

/* Of equal elements, the earlier ranks higher. */
static bool outranks(const ranking *r, int64_t a, int64_t b)
{
    int64_t at_a = r->start + a * r->step, at_b = r->start + b * r->step;
    return r->largest ? exceeds(r->x, at_a, at_b, a < b) : exceeds(r->x, at_b, at_a, a < b);
}

/* Inserts `position` at heap index `place`, moving it down until the heap is in order. */
static void sift_down(const ranking *r, int64_t size, int64_t place, int64_t position)
{
    for (int64_t child = 2 * place + 1; child < size; place = child, child = 2 * place + 1) {
        if (child + 1 < size &&
            outranks(r, r->heap[child * r->step], r->heap[(child + 1) * r->step]))
            child++;
        if (!outranks(r, position, r->heap[child * r->step]))
            break;
        r->heap[place * r->step] = r->heap[child * r->step];
    }
    r->heap[place * r->step] = position;
}

static void rank_line(const ranking *r, int64_t length, int64_t k)
{
    for (int64_t i = k - 1; i >= 0; i--)
        sift_down(r, k, i, i);
    for (int64_t i = k; i < length; i++)
        if (outranks(r, i, r->heap[0]))
            sift_down(r, k, 0, i);
    for (int64_t size = k - 1; size > 0; size--) {
        int64_t worst = r->heap[0];
        sift_down(r, size, 0, r->heap[size * r->step]);
        r->heap[size * r->step] = worst;
    }
}

static qrt_status run_top_k(const kernel_call *call)
{
    const tensor *x = call->inputs, *values = &call->outputs[0];
    int axis = axis_from_front(node_int(call->node, "axis", -1), x->rank);
    lines from = lines_along(x, axis), to = lines_along(values, axis);
    for (int64_t line = 0; line < to.count; line++) {
        int64_t first = line_start(&to, line);
        ranking r = {x, line_start(&from, line), from.step, node_int(call->node, "largest", 1),
                     (int64_t *)call->outputs[1].data + first};
        rank_line(&r, from.length, to.length);
        for (int64_t i = 0; i < to.length; i++)
            copy_elements(values, first + i * r.step, x, r.start + r.heap[i * r.step] * r.step, 1);
    }
    return QRT_OK;
}

const op_row op_top_k = {"TopK", 0, 2, 2, 2, "axis largest sorted", infer_top_k, run_top_k};

/* ---- CumSum and CumProd ---- */

static qrt_status infer_cum_sum(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0];
    TRY(require_type(x, NUMBER_TYPES, error));
    axis_list axes;
    TRY(read_axes(g, n->inputs[1], x->rank, &axes, error));
    if (axes.count != 1)
        return FAIL(error, QRT_INVALID, "needs one axis, not %d", axes.count);
    dim_shape shape = shape_of(x);
    set_output(n, 0, x->type, &shape);
    return QRT_OK;
}

static qrt_status run_cum_sum(const kernel_call *call)
{
    const tensor *x = call->inputs, *y = call->outputs;
    lines l = lines_along(x, axis_from_front(integer_at(&call->inputs[1], 0), x->rank));
    bool reverse = node_int(call->node, "reverse", 0), real = type_is_float(x->type);
    bool exclusive = node_int(call->node, "exclusive", 0);
    const bool multiplies = call->node->op == OP_CUM_PROD;
    int64_t step = reverse ? -l.step : l.step;
    for (int64_t line = 0; line < l.count; line++) {
        int64_t at = line_start(&l, line) + (reverse ? (l.length - 1) * l.step : 0);
        if (exclusive)
            set_real(y, at, multiplies);
        else
            copy_elements(y, at, x, at, 1);
        for (int64_t i = 1; i < l.length; i++, at += step) {
            int64_t term = exclusive ? at : at + step;
            if (real)
                set_real(y, at + step,
                         multiplies ? real_at(y, at) * real_at(x, term)
                                    : real_at(y, at) + real_at(x, term));
            else
                set_integer(y, at + step,
                            (multiplies ? wrapping_mul : wrapping_add)(integer_at(y, at),
                                                                       integer_at(x, term)));
        }
    }
    return QRT_OK;
}

const op_row op_cum_sum = {"CumSum", 0, 2, 2, 1, "exclusive reverse", infer_cum_sum, run_cum_sum};
const op_row op_cum_prod = {"CumProd", 0, 2, 2, 1, "exclusive reverse", infer_cum_sum, run_cum_sum};
