/* MaxPool and AveragePool, channels-last, as plugin.h defines them. */
#include "core/ops/kernel.h"
#include "core/ops/math/quantize.h"
#include "core/ops/nn/window.h"

#include <math.h>

static qrt_status infer_pool(graph *g, node *n, qrt_error *error)
{
    (void)g;
    const value *x = n->inputs[0];
    TRY(require_type(x, FLOAT_TYPES | (n->op == OP_MAX_POOL ? BYTE_TYPES : 0), error));
    TRY(check_plain_annotation(n, 0, error));
    dim_shape shape;
    TRY(infer_window(n, &shape, error));
    set_output(n, 0, x->type, &shape);
    if (n->output_count > 1)
        set_output(n, 1, QRT_I64, &shape);
    return QRT_OK;
}

static double element_seen(const kernel_call *call, int64_t pixel, int64_t channel)
{
    const tensor *x = call->inputs;
    const qrt_quant *q = node_quant(call->node, 0);
    const double element = real_at(x, pixel * x->shape[x->rank - 1] + channel);
    return q ? as_annotated(q, (float)element) : element;
}

/* ONNX numbers an element by its place in the channels-first tensor. */
static int64_t onnx_index(const kernel_call *call, int64_t pixel, int64_t channel)
{
    const tensor *x = call->inputs;
    const int last = x->rank - 1;
    const int64_t area = extent_product(x, 1, last);
    int64_t place = pixel % area;
    if (node_int(call->node, "storage_order", 0)) {
        int64_t rest = place;
        place = 0;
        for (int axis = last - 1; axis > 0; rest /= x->shape[axis--])
            place = place * x->shape[axis] + rest % x->shape[axis];
    }
    return (pixel / area * x->shape[last] + channel) * area + place;
}

static void pool_greatest(const kernel_call *call, const window *w, int64_t pixel, int64_t channel)
{
    const tensor *y = call->outputs;
    double greatest = -INFINITY;
    int64_t holder = -1;
    for (int64_t tap = 0; tap < window_taps(w); tap++) {
        const int64_t source = window_pixel(w, call->inputs, y, pixel, tap);
        if (source < 0)
            continue;
        const double element = element_seen(call, source, channel);
        if (holder < 0 || element > greatest)
            holder = source;
        greatest = larger_real(greatest, element);
    }
    const int64_t at = pixel * y->shape[y->rank - 1] + channel;
    set_real(y, at, greatest);
    if (call->node->output_count > 1)
        set_integer(y + 1, at, holder < 0 ? -1 : onnx_index(call, holder, channel));
}

static void pool_mean(const kernel_call *call, const window *w, int64_t pixel, int64_t channel)
{
    const tensor *y = call->outputs;
    const bool padding_counts = node_int(call->node, "count_include_pad", 0) != 0;
    double sum = 0;
    int64_t count = 0;
    for (int64_t tap = 0; tap < window_taps(w); tap++) {
        const int64_t source = window_pixel(w, call->inputs, y, pixel, tap);
        sum += source < 0 ? 0 : element_seen(call, source, channel);
        count += source >= 0 || (source == IN_PADDING && padding_counts);
    }
    set_real(y, pixel * y->shape[y->rank - 1] + channel, sum / (double)greatest_int(count, 1));
}

static qrt_status run_pool(const kernel_call *call)
{
    const tensor *y = call->outputs;
    const window w = window_between(call->node, call->inputs, y);
    const int64_t channels = y->shape[y->rank - 1], count = tensor_count(y);
    for (int64_t at = 0; at < count; at++)
        (call->node->op == OP_MAX_POOL ? pool_greatest : pool_mean)(call, &w, at / channels,
                                                                    at % channels);
    return QRT_OK;
}

#define POOL_ATTRIBUTES "auto_pad ceil_mode dilations kernel_shape pads strides"

const op_row op_max_pool = {
    "MaxPool", TRAIT_OWN, 1, 1, 2, POOL_ATTRIBUTES " storage_order", infer_pool, run_pool,
};
const op_row op_average_pool = {
    "AveragePool", TRAIT_OWN, 1, 1, 1, POOL_ATTRIBUTES " count_include_pad", infer_pool, run_pool,
};
