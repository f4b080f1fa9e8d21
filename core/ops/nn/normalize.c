/* Softmax, LogSoftmax, and the normalizations by layer and by group. */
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

/* ---- GroupNormalization, with the channels first or last ---- */

static qrt_status infer_group_norm(graph *g, node *n, qrt_error *error)
{
    (void)g;
    const value *x = n->inputs[0];
    int axis;
    TRY(require_type(x, FLOAT_TYPES, error));
    TRY(require_rank(x, 2, QRT_MAX_RANK, error));
    TRY(read_axis(n, 1, x->rank, &axis, error));
    if (axis != 1 && axis != x->rank - 1)
        return FAIL(error, QRT_INVALID, "the channels must be along axis 1 or the last axis");
    for (int slot = 1; slot < n->input_count; slot++) {
        TRY(require_same_type(n->inputs[slot], x, error));
        TRY(require_shape(n, n->inputs[slot], &(dim_shape){1, {x->shape[axis]}}, error));
    }
    const int64_t groups = node_int(n, "num_groups", 1),
                  channels = dim_fixed(dim_resolve(x->shape[axis]));
    if (groups < 1 || (groups > 1 && (channels < groups || channels % groups != 0)))
        return FAIL(error, QRT_INVALID, "num_groups must divide the channels");
    const dim_shape shape = shape_of(x);
    set_output(n, 0, x->type, &shape);
    return QRT_OK;
}

/* The channels from `first` up to `end` of one sample. */
typedef struct channel_group {
    int64_t start, first, end, channel_step, pixels, pixel_step;
} channel_group;

#define FOR_EACH_ELEMENT(c, at, group)                                                             \
    for (int64_t c = (group).first; (c) < (group).end; (c)++)                                      \
        for (int64_t pixel = 0, (at) = (group).start + (c) * (group).channel_step;                 \
             pixel < (group).pixels; pixel++, (at) += (group).pixel_step)

static void normalize_group(const kernel_call *call, channel_group group)
{
    const tensor *x = call->inputs, *scale = &call->inputs[1], *bias = &call->inputs[2];
    const double count = (double)((group.end - group.first) * group.pixels);
    double sum = 0, squares = 0;
    FOR_EACH_ELEMENT(c, at, group)
    sum += real_at(x, at);
    const double mean = sum / count;
    FOR_EACH_ELEMENT(c, at, group)
    squares += (real_at(x, at) - mean) * (real_at(x, at) - mean);
    const double inverse =
        1 / sqrt(squares / count + node_float(call->node, "epsilon", ONNX_EPSILON));
    FOR_EACH_ELEMENT(c, at, group)
    set_real(call->outputs, at,
             (real_at(x, at) - mean) * inverse * real_at(scale, c) + real_at(bias, c));
}

static qrt_status run_group_norm(const kernel_call *call)
{
    const tensor *x = call->inputs;
    if (tensor_count(x) == 0)
        return QRT_OK;
    const int axis = axis_from_front(node_int(call->node, "axis", 1), x->rank);
    const int64_t channels = x->shape[axis], pixels = axis_stride(x, 0) / channels;
    const int64_t width = channels / node_int(call->node, "num_groups", channels);
    for (int64_t sample = 0; sample < x->shape[0]; sample++)
        for (int64_t first = 0; first < channels; first += width)
            normalize_group(call, (channel_group){sample * channels * pixels, first, first + width,
                                                  axis_stride(x, axis), pixels,
                                                  axis == 1 ? 1 : channels});
    return QRT_OK;
}

const op_row op_group_norm = {
    "GroupNormalization", TRAIT_OWN,      3, 3, 1, "axis epsilon num_groups",
    infer_group_norm,     run_group_norm,
};
