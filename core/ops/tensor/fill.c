/* Shape, Size, Dims, ConstantOfShape and Range: ops that fill a tensor from extents and scalars. */
#include "core/ops/elements.h"
#include "core/ops/kernel.h"
#include "core/ops/rule.h"

#include <math.h>

/* ---- Shape and Size ---- */

static int clamped_axis(const node *n, const char *name, int absent, int rank)
{
    return axis_from_front(least_int(greatest_int(node_int(n, name, absent), -rank), rank), rank);
}

static qrt_status infer_shape(graph *g, node *n, qrt_error *error)
{
    (void)error;
    const value *x = n->inputs[0];
    int start = clamped_axis(n, "start", 0, x->rank);
    int end = clamped_axis(n, "end", x->rank, x->rank);
    set_output(n, 0, QRT_I64,
               &(dim_shape){1, {dim_constant(g->dims, greatest_int(end - start, 0))}});
    set_elements(g, n->outputs[0], x->shape + start);
    return QRT_OK;
}

static qrt_status run_shape(const kernel_call *call)
{
    int start = clamped_axis(call->node, "start", 0, call->inputs->rank);
    for (int64_t i = 0; i < call->outputs->shape[0]; i++)
        set_integer(call->outputs, i, call->inputs->shape[start + i]);
    return QRT_OK;
}

const op_row op_shape = {"Shape", 0, 1, 1, 1, "start end", infer_shape, run_shape};

static qrt_status infer_size(graph *g, node *n, qrt_error *error)
{
    (void)error;
    const dim *count = value_count(g, n->inputs[0]);
    set_output(n, 0, QRT_I64, &(dim_shape){0});
    set_elements(g, n->outputs[0], &count);
    return QRT_OK;
}

static qrt_status run_size(const kernel_call *call)
{
    set_integer(call->outputs, 0, tensor_count(call->inputs));
    return QRT_OK;
}

const op_row op_size = {"Size", 0, 1, 1, 1, NULL, infer_size, run_size};

/* ---- Dims ---- */

static qrt_status infer_dims(graph *g, node *n, qrt_error *error)
{
    const attribute *values = resolve_dims_attribute(g, n, "values");
    const attribute *extents = node_attribute(n, "shape", ATTRIBUTE_INTS);
    size_t rank = extents ? extents->count : 0;
    const int64_t *fixed = extents ? extents->data : NULL;
    if (!values || rank > QRT_MAX_RANK || shape_count(fixed, rank) != (int64_t)values->count)
        return FAIL(error, QRT_INVALID, "\"values\" does not fill \"shape\"");
    qrt_type type;
    TRY(read_type(n, "to", QRT_I64, &type, error));
    dim_shape shape = {.rank = (int)rank};
    for (size_t i = 0; i < rank; i++)
        shape.dims[i] = dim_constant(g->dims, fixed[i]);
    set_output(n, 0, type, &shape);
    set_elements(g, n->outputs[0], values->data);
    return QRT_OK;
}

static qrt_status run_dims(const kernel_call *call)
{
    const attribute *values = node_attribute(call->node, "values", ATTRIBUTE_DIMS);
    const dim *const *dims = values->data;
    for (size_t i = 0; i < values->count; i++)
        set_integer(call->outputs, (int64_t)i,
                    call->extents ? call->extents[dims[i]->id] : dims[i]->value);
    return QRT_OK;
}

const op_row op_dims = {"Dims", TRAIT_OWN, 0, 0, 1, "values to shape", infer_dims, run_dims};

/* ---- ConstantOfShape ---- */

static tensor filling(const node *n)
{
    static const float zero = 0;
    const attribute *given = node_attribute(n, "value", ATTRIBUTE_TENSOR);
    return given ? *(const tensor *)given->data : (tensor){.type = QRT_F32, .data = (void *)&zero};
}

static qrt_status infer_constant_of_shape(graph *g, node *n, qrt_error *error)
{
    tensor fill = filling(n);
    if (tensor_count(&fill) != 1)
        return FAIL(error, QRT_INVALID, "attribute \"value\" must have one element");
    dim_shape shape;
    TRY(read_shape(g, n, n->inputs[0], &shape, error));
    set_output(n, 0, fill.type, &shape);
    const dim *elements[MAX_SYMBOLIC_ELEMENTS];
    int count = element_capacity(n->outputs[0]);
    for (int i = 0; i < count; i++)
        elements[i] = dim_constant(g->dims, element_integer(fill.data, fill.type, 0));
    set_elements(g, n->outputs[0], elements);
    return QRT_OK;
}

static qrt_status run_constant_of_shape(const kernel_call *call)
{
    const tensor *y = call->outputs;
    tensor fill = filling(call->node);
    int64_t count = tensor_count(y);
    copy_elements(y, 0, &fill, 0, least_int(count, 1));
    for (int64_t done = 1; done < count; done *= 2)
        copy_elements(y, done, y, 0, least_int(done, count - done));
    return QRT_OK;
}

const op_row op_constant_of_shape = {
    "ConstantOfShape", 0, 1, 1, 1, "value", infer_constant_of_shape, run_constant_of_shape,
};

/* ---- Range ---- */

enum { RANGE_START, RANGE_LIMIT, RANGE_DELTA, RANGE_INPUTS };

/* A scalar as a dim, if it is an integer, a whole float or an extent cast to float; else NULL. */
static const dim *whole_scalar(const graph *g, const value *v)
{
    if (type_is_float(v->type) && v->data) {
        double number = element_real(v->data, v->type, 0);
        bool whole = number == floor(number) && fabs(number) <= (double)MAX_ELEMENTS;
        return whole ? dim_constant(g->dims, (int64_t)number) : NULL;
    }
    const node *source = v->producer;
    if (type_is_float(v->type) && source && source->op == OP_DIMS)
        return *(const dim *const *)node_attribute(source, "values", ATTRIBUTE_DIMS)->data;
    if (type_is_float(v->type) && source && source->op == OP_CAST)
        v = source->inputs[0];
    return value_element(g, v, 0);
}

static qrt_status real_range_length(graph *g, const node *n, const dim **length, qrt_error *error)
{
    double given[RANGE_INPUTS];
    for (int i = 0; i < RANGE_INPUTS; i++) {
        const value *v = n->inputs[i];
        if (!v->data)
            return FAIL(error, QRT_UNSUPPORTED,
                        "the length depends on tensor data, through input \"%s\"", v->name);
        given[i] = element_real(v->data, v->type, 0);
    }
    double steps = ceil((given[RANGE_LIMIT] - given[RANGE_START]) / given[RANGE_DELTA]);
    if (!(steps <= (double)MAX_ELEMENTS))
        return FAIL(error, QRT_INVALID, "the range from %g to %g by %g is too long",
                    given[RANGE_START], given[RANGE_LIMIT], given[RANGE_DELTA]);
    *length = dim_constant(g->dims, (int64_t)fmax(steps, 0));
    return QRT_OK;
}

static qrt_status infer_range(graph *g, node *n, qrt_error *error)
{
    const dim *given[RANGE_INPUTS];
    for (int i = 0; i < RANGE_INPUTS; i++) {
        TRY(require_type(n->inputs[i], NUMBER_TYPES, error));
        TRY(require_same_type(n->inputs[i], n->inputs[0], error));
        if (!dim_is(value_count(g, n->inputs[i]), 1))
            return FAIL(error, QRT_INVALID, "input \"%s\" is not a scalar", n->inputs[i]->name);
        given[i] = whole_scalar(g, n->inputs[i]);
    }
    const dim *start = given[RANGE_START], *limit = given[RANGE_LIMIT], *delta = given[RANGE_DELTA];
    if (delta && dim_is(delta, 0))
        return FAIL(error, QRT_INVALID, "the step is 0");
    dim_shape shape = {.rank = 1};
    if (start && limit && delta && delta->kind == DIM_CONSTANT)
        shape.dims[0] = count_steps(dim_resolve(start), dim_resolve(limit), delta->value);
    else
        TRY(real_range_length(g, n, &shape.dims[0], error));
    set_output(n, 0, n->inputs[0]->type, &shape);

    const dim *elements[MAX_SYMBOLIC_ELEMENTS] = {0};
    int count = start && delta ? element_capacity(n->outputs[0]) : 0;
    for (int i = 0; i < count; i++)
        elements[i] = i ? dim_add(elements[i - 1], delta) : start;
    set_elements(g, n->outputs[0], elements);
    return QRT_OK;
}

static qrt_status run_range(const kernel_call *call)
{
    const tensor *start = &call->inputs[RANGE_START], *delta = &call->inputs[RANGE_DELTA];
    const tensor *y = call->outputs;
    bool real = type_is_float(y->type);
    for (int64_t i = 0; i < y->shape[0]; i++) {
        if (real)
            set_real(y, i, real_at(start, 0) + (double)i * real_at(delta, 0));
        else
            set_integer(y, i,
                        wrapping_add(integer_at(start, 0), wrapping_mul(i, integer_at(delta, 0))));
    }
    return QRT_OK;
}

const op_row op_range = {"Range", 0, RANGE_INPUTS, RANGE_INPUTS, 1, NULL, infer_range, run_range};
