/* DFT and STFT. The kernels sum each frequency directly, in quadratic time. */
#include "core/ops/kernel.h"
#include "core/ops/rule.h"

#include <math.h>

/* The last axis holds a real number, or a real and an imaginary part. */
static qrt_status require_signal(const value *x, int least_rank, int most_rank, qrt_error *error)
{
    TRY(require_type(x, FLOAT_TYPES, error));
    TRY(require_rank(x, least_rank, most_rank, error));
    const dim *parts = dim_resolve(x->shape[x->rank - 1]);
    if (!dim_is(parts, 1) && !dim_is(parts, 2))
        return FAIL(error, QRT_INVALID, "the last axis of \"%s\" must have a fixed size of 1 or 2",
                    x->name);
    return QRT_OK;
}

/* Leaves `length` as it is if `v` is NULL. */
static qrt_status read_length(const graph *g, const value *v, const dim **length, qrt_error *error)
{
    int count = 1;
    if (v)
        TRY(read_dims(g, v, 1, length, &count, error));
    return count == 1 ? QRT_OK : FAIL(error, QRT_INVALID, "input \"%s\" is empty", v->name);
}

/* The number of frequencies that are not the conjugates of others. */
static const dim *one_side(const dim *length)
{
    return dim_add(dim_div(length, dim_constant(length->table, 2)), dim_constant(length->table, 1));
}

typedef struct line_transform {
    const tensor *x, *y, *window; /* `window` may be NULL */
    int64_t length;
    int64_t read, written; /* how many points of the line x and y hold */
    int64_t step;          /* between the line's points, in points */
    bool inverse;
} line_transform;

/* `from` and `to` are the line's first points in x and y. */
static void transform_line(const line_transform *t, int64_t from, int64_t to)
{
    const int64_t parts = t->x->shape[t->x->rank - 1], y_parts = t->y->shape[t->y->rank - 1];
    for (int64_t k = 0; k < t->written; k++) {
        const double angle = (t->inverse ? 2 : -2) * M_PI * (double)k / (double)t->length;
        const double turn[] = {cos(angle), sin(angle)};
        double sum[] = {0, 0}, root[] = {1, 0};
        for (int64_t j = 0; j < t->read; j++) {
            /* For a real result, each frequency also stands for its conjugate. */
            const bool mirrored = y_parts == 1 && j > 0 && 2 * j < t->length;
            const double weight = t->window ? real_at(t->window, j) : 1 + mirrored;
            const int64_t at = (from + j * t->step) * parts;
            const double re = real_at(t->x, at), im = parts == 2 ? real_at(t->x, at + 1) : 0;
            sum[0] += weight * (re * root[0] - im * root[1]);
            sum[1] += weight * (re * root[1] + im * root[0]);
            const double next = root[0] * turn[0] - root[1] * turn[1];
            root[1] = root[0] * turn[1] + root[1] * turn[0];
            root[0] = next;
        }
        for (int part = 0; part < (y_parts == 2 ? 2 : 1); part++)
            set_real(t->y, (to + k * t->step) * y_parts + part,
                     t->inverse ? sum[part] / (double)t->length : sum[part]);
    }
}

/* ---- DFT ---- */

static qrt_status infer_dft(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[DFT_X];
    TRY(require_signal(x, 2, QRT_MAX_RANK, error));
    int axis;
    TRY(read_axis(n, 1, x->rank, &axis, error));
    if (axis == x->rank - 1)
        return FAIL(error, QRT_INVALID, "cannot transform along the last axis");
    const bool onesided = node_int(n, "onesided", 0), inverse = node_int(n, "inverse", 0);
    const bool gives_reals = onesided && inverse;
    if (onesided && dim_is(dim_resolve(x->shape[x->rank - 1]), 2) != inverse)
        return FAIL(error, QRT_INVALID, "a one-sided %s",
                    inverse ? "inverse needs complex input" : "transform needs real input");
    dim_shape shape = shape_of(x);
    const dim *two = dim_constant(g->dims, 2), *length = shape.dims[axis];
    if (gives_reals)
        length = dim_sub(dim_mul(length, two), two);
    TRY(read_length(g, node_input(n, DFT_LENGTH), &length, error));
    TRY(require_at_least(n, length, 1, "the length", error));
    shape.dims[axis] = onesided && !inverse ? one_side(length) : length;
    shape.dims[x->rank - 1] = gives_reals ? dim_constant(g->dims, 1) : two;
    set_output(n, 0, x->type, &shape);
    return QRT_OK;
}

static qrt_status run_dft(const kernel_call *call)
{
    const tensor *x = &call->inputs[DFT_X], *y = call->outputs;
    const tensor *given = optional_input(call, DFT_LENGTH);
    const int axis = axis_from_front(node_int(call->node, "axis", 1), x->rank);
    line_transform t = {.x = x,
                        .y = y,
                        .written = y->shape[axis],
                        .step = extent_product(x, axis + 1, x->rank - 1),
                        .inverse = node_int(call->node, "inverse", 0) != 0};
    t.length = t.inverse ? t.written : given ? integer_at(given, 0) : x->shape[axis];
    t.read = least_int(x->shape[axis], y->shape[y->rank - 1] == 1 ? t.length / 2 + 1 : t.length);
    const int64_t count = tensor_count(y) ? extent_product(x, 0, axis) * t.step : 0;
    for (int64_t line = 0; line < count; line++) {
        const int64_t outer = line / t.step * t.step, inner = line % t.step;
        transform_line(&t, outer * x->shape[axis] + inner, outer * t.written + inner);
    }
    return QRT_OK;
}

const op_row op_dft = {"DFT", TRAIT_OWN, 1, 2, 1, "axis inverse onesided", infer_dft, run_dft};

/* ---- STFT ---- */

static qrt_status infer_stft(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[STFT_SIGNAL], *window = node_input(n, STFT_WINDOW);
    TRY(require_signal(x, 3, 3, error));
    TRY(require_same_type(window, x, error));
    TRY(require_rank(window, 1, 1, error));
    const bool onesided = node_int(n, "onesided", 1);
    if (onesided && !dim_is(dim_resolve(x->shape[2]), 1))
        return FAIL(error, QRT_INVALID, "a one-sided transform needs real input");
    const dim *step = NULL, *length = window ? window->shape[0] : x->shape[1];
    TRY(read_length(g, n->inputs[STFT_STEP], &step, error));
    TRY(read_length(g, node_input(n, STFT_LENGTH), &length, error));
    TRY(require_shape(n, window, &(dim_shape){1, {length}}, error));
    TRY(require_at_least(n, step, 1, "the frame step", error));
    TRY(require_at_least(n, length, 1, "the frame length", error));
    const dim *spare = dim_sub(x->shape[1], length);
    TRY(require_at_least(n, spare, 0, "the signal's length less a frame's", error));
    set_output(n, 0, x->type,
               &(dim_shape){4,
                            {x->shape[0], dim_add(dim_div(spare, step), dim_constant(g->dims, 1)),
                             onesided ? one_side(length) : length, dim_constant(g->dims, 2)}});
    return QRT_OK;
}

static qrt_status run_stft(const kernel_call *call)
{
    const tensor *x = &call->inputs[STFT_SIGNAL], *y = call->outputs;
    const tensor *given = optional_input(call, STFT_LENGTH);
    line_transform t = {x, y, optional_input(call, STFT_WINDOW), .written = y->shape[2], .step = 1};
    t.read = t.length = t.window ? t.window->shape[0] : given ? integer_at(given, 0) : x->shape[1];
    const int64_t step = integer_at(&call->inputs[STFT_STEP], 0), frames = y->shape[1];
    for (int64_t i = 0; i < y->shape[0] * frames; i++)
        transform_line(&t, i / frames * x->shape[1] + i % frames * step, i * t.written);
    return QRT_OK;
}

const op_row op_stft = {"STFT", 0, 2, STFT_INPUTS, 1, "onesided", infer_stft, run_stft};
