/* The ops in which a work-group reduces one line of a tensor. */
#include "ops/ops.h"
#include "ops/walk.h"

enum { NORM_X, NORM_SCALE, NORM_BIAS };
enum { REDUCE_X, REDUCE_AXES };

#define DEFAULT_EPSILON 1e-5F

/* ---- LayerNormalization and RMSNormalization ---- `op.code` says whether to subtract the mean. */

/* Whether `operand` is absent, or has one element for each index of x's last axis. */
static bool spans_last_axis(const qrt_operand *operand, const qrt_operand *x)
{
    if (!operand)
        return true;
    for (size_t axis = 0; axis + 1 < operand->rank; axis++)
        if (operand->shape[axis] != 1)
            return false;
    return operand->rank > 0 && operand->dims[operand->rank - 1] == x->dims[x->rank - 1];
}

static const char *claim_norm(const qrt_node *node)
{
    const qrt_operand *x = node->inputs[NORM_X];
    if (!all_inputs_float(node))
        return "a normalization must be float32";
    for (size_t i = 1; i < node->output_count; i++)
        if (node->outputs[i])
            return "no kernel for LayerNormalization's Mean and InvStdDev outputs";
    if (axis_of(x, qrt_node_int(node, "axis", -1)) + 1 != x->rank ||
        !spans_last_axis(node->inputs[NORM_SCALE], x) ||
        !spans_last_axis(qrt_node_input(node, NORM_BIAS), x))
        return "a normalization, its scale and its bias must span only the last axis";
    return NULL;
}

static qrt_status prepare_norm(preparation *p, step *s)
{
    s->kernel = s->op->code ? "layer_norm" : "rms_norm";
    return require_kernel(p, KERNEL_LAYER_NORM);
}

static qrt_status enqueue_norm(dispatch *d, const step *s)
{
    const qrt_operand *x = s->node->inputs[NORM_X];
    const size_t columns = extent_of(d, x, x->rank - 1);
    const layer_norm_arguments a = {count_of(d, x) / columns, columns, s->op->code,
                                    qrt_node_float(s->node, "epsilon", DEFAULT_EPSILON)};
    const location tensors[] = {input_at(d, s, NORM_X), input_at(d, s, NORM_SCALE),
                                input_at(d, s, NORM_BIAS), output_at(d, s, 0)};
    return launch(d, KERNEL_LAYER_NORM, a.rows, &a, tensors);
}

/* ---- Softmax ---- `op.code` is true for LogSoftmax. */

static const char *claim_softmax(const qrt_node *node)
{
    return all_inputs_float(node) ? NULL : "Softmax must be float32";
}

static qrt_status prepare_softmax(preparation *p, step *s)
{
    s->kernel = "softmax";
    return require_kernel(p, KERNEL_SOFTMAX);
}

static qrt_status enqueue_softmax(dispatch *d, const step *s)
{
    const qrt_operand *x = s->node->inputs[0];
    const size_t axis = axis_of(x, qrt_node_int(s->node, "axis", -1));
    const size_t length = extent_of(d, x, axis);
    const softmax_arguments a = {count_of(d, x) / length, length, count_from(d, x, axis + 1),
                                 s->op->code};
    return launch(d, KERNEL_SOFTMAX, a.lines, &a,
                  (location[]){input_at(d, s, 0), output_at(d, s, 0)});
}

/* ---- Reduce ---- `op.code` is the `enum reduction`. */

static const char *claim_reduce(const qrt_node *node)
{
    const qrt_operand *axes = qrt_node_input(node, REDUCE_AXES);
    if (node->inputs[REDUCE_X]->type != QRT_F32)
        return "a reduction must be float32";
    return !axes || axes->constant ? NULL : "a reduction's axes must be constant";
}

static qrt_status prepare_reduce(preparation *p, step *s)
{
    s->kernel = "reduce";
    return require_kernel(p, KERNEL_REDUCE);
}

static bool is_reduced(const qrt_node *node, size_t axis)
{
    const qrt_operand *axes = qrt_node_input(node, REDUCE_AXES);
    if (!axes || constant_count(axes) == 0)
        return qrt_node_int(node, "noop_with_empty_axes", 0) == 0;
    for (size_t i = 0; i < constant_count(axes); i++)
        if (axis_of(node->inputs[REDUCE_X], constant_integer(axes, i)) == axis)
            return true;
    return false;
}

static qrt_status enqueue_reduce(dispatch *d, const step *s)
{
    walk kept = walk_over(d, s->node->inputs[REDUCE_X]);
    walk reduced = kept;
    for (size_t axis = 0; axis < kept.rank; axis++)
        (is_reduced(s->node, axis) ? &kept : &reduced)->extents[axis] = 1;
    const reduce_arguments a = {walk_space(&kept), walk_space(&reduced), s->op->code};
    return launch(d, KERNEL_REDUCE, a.kept.count, &a,
                  (location[]){input_at(d, s, REDUCE_X), output_at(d, s, 0)});
}

const op reduction_ops[] = {
    {"LayerNormalization", claim_norm, prepare_norm, enqueue_norm, .code = true},
    {"RMSNormalization", claim_norm, prepare_norm, enqueue_norm, .code = false},
    {"Softmax", claim_softmax, prepare_softmax, enqueue_softmax, .code = false},
    {"LogSoftmax", claim_softmax, prepare_softmax, enqueue_softmax, .code = true},
    {"ReduceL2", claim_reduce, prepare_reduce, enqueue_reduce, .code = REDUCE_L2},
    {"ReduceMax", claim_reduce, prepare_reduce, enqueue_reduce, .code = REDUCE_MAX},
    {"ReduceMean", claim_reduce, prepare_reduce, enqueue_reduce, .code = REDUCE_MEAN},
    {"ReduceMin", claim_reduce, prepare_reduce, enqueue_reduce, .code = REDUCE_MIN},
    {"ReduceProd", claim_reduce, prepare_reduce, enqueue_reduce, .code = REDUCE_PRODUCT},
    {"ReduceSum", claim_reduce, prepare_reduce, enqueue_reduce, .code = REDUCE_SUM},
    {0},
};
