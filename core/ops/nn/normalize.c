/* Softmax, LogSoftmax, LayerNormalization and RMSNormalization. */
#include "core/ops/kernel.h"
#include "core/ops/rule.h"

#include <math.h>

/* ---- Softmax and LogSoftmax ---- */

static qrt_status infer_softmax(graph *g, node *n, qrt_error *error)
{
    (void)g;
    int axis;
    TRY(require_type(n->inputs[0], FLOAT_TYPES, error));
    TRY(read_axis(n, -1, n->inputs[0]->rank, &axis, error));
    return broadcast_inputs(n, n->inputs[0]->type, error);
}

static qrt_status run_softmax(const kernel_call *call)
{
    const tensor *x = call->inputs;
    lines l = lines_along(x, axis_from_front(node_int(call->node, "axis", -1), x->rank));
    bool logarithm = call->node->op == OP_LOG_SOFTMAX;
    for (int64_t line = 0; line < l.count; line++) {
        int64_t start = line_start(&l, line), end = start + l.length * l.step;
        double greatest = -INFINITY, sum = 0;
        for (int64_t at = start; at < end; at += l.step)
            greatest = larger_real(greatest, real_at(x, at));
        for (int64_t at = start; at < end; at += l.step)
            sum += exp(real_at(x, at) - greatest);
        double log_sum = log(sum);
        for (int64_t at = start; at < end; at += l.step) {
            double shifted = real_at(x, at) - greatest;
            set_real(call->outputs, at, logarithm ? shifted - log_sum : exp(shifted) / sum);
        }
    }
    return QRT_OK;
}

const op_row op_softmax = {"Softmax", 0, 1, 1, 1, "axis", infer_softmax, run_softmax};
const op_row op_log_softmax = {"LogSoftmax", 0, 1, 1, 1, "axis", infer_softmax, run_softmax};

/* ---- LayerNormalization, and RMSNormalization, which takes the mean to be 0 ---- */

enum { NORM_Y, NORM_MEAN, NORM_INVERSE_DEVIATION, NORM_OUTPUTS };

static qrt_status infer_layer_norm(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0];
    int axis;
    qrt_type statistics_type;
    TRY(require_type(x, FLOAT_TYPES, error));
    TRY(read_axis(n, -1, x->rank, &axis, error));
    TRY(read_type(n, "stash_type", QRT_F32, &statistics_type, error));
    dim_shape shape = shape_of(x);
    for (int slot = 1; slot < n->input_count; slot++) {
        TRY(require_same_type(n->inputs[slot], x, error));
        TRY(require_broadcasts_to(n, n->inputs[slot], &shape, error));
    }
    set_output(n, NORM_Y, x->type, &shape);
    for (int i = axis; i < x->rank; i++)
        shape.dims[i] = dim_constant(g->dims, 1);
    for (int i = NORM_MEAN; i < n->output_count; i++)
        set_output(n, i, statistics_type, &shape);
    return QRT_OK;
}

static void standardize_row(const kernel_call *call, int64_t row, int64_t width, double epsilon)
{
    const tensor *x = call->inputs;
    int64_t start = row * width, end = start + width;
    double sum = 0, squares = 0;
    for (int64_t at = start; at < end; at++)
        sum += real_at(x, at);
    double mean = call->node->op == OP_RMS_NORM ? 0 : sum / (double)width;
    for (int64_t at = start; at < end; at++)
        squares += (real_at(x, at) - mean) * (real_at(x, at) - mean);
    double inverse_deviation = 1 / sqrt(squares / (double)width + epsilon);
    for (int64_t at = start; at < end; at++)
        set_real(&call->outputs[NORM_Y], at, (real_at(x, at) - mean) * inverse_deviation);
    if (call->node->output_count > NORM_MEAN)
        set_real(&call->outputs[NORM_MEAN], row, mean);
    if (call->node->output_count > NORM_INVERSE_DEVIATION)
        set_real(&call->outputs[NORM_INVERSE_DEVIATION], row, inverse_deviation);
}

static qrt_status run_layer_norm(const kernel_call *call)
{
    const tensor *y = &call->outputs[NORM_Y];
    const tensor *scale = &call->inputs[1], *bias = optional_input(call, 2);
    int axis = axis_from_front(node_int(call->node, "axis", -1), y->rank);
    int64_t rows = extent_product(y, 0, axis), width = extent_product(y, axis, y->rank);
    if (width == 0 && call->node->output_count == 1)
        return QRT_OK;
    double epsilon = node_float(call->node, "epsilon", ONNX_EPSILON);
    for (int64_t row = 0; row < rows; row++)
        standardize_row(call, row, width, epsilon);
    walk w = broadcast_walk(y, scale, bias, NULL);
    while (walk_next(&w))
        for (int64_t i = 0; i < w.length; i++) {
            double scaled = real_at(y, w.position + i) * real_at(scale, walk_at(&w, 0, i));
            set_real(y, w.position + i, bias ? scaled + real_at(bias, walk_at(&w, 1, i)) : scaled);
        }
    return QRT_OK;
}

const op_row op_layer_norm = {
    "LayerNormalization", 0, 2, 3, NORM_OUTPUTS, "axis epsilon stash_type", infer_layer_norm,
    run_layer_norm,
};
const op_row op_rms_norm = {
    "RMSNormalization", 0, 2, 2, 1, "axis epsilon stash_type", infer_layer_norm, run_layer_norm,
};
