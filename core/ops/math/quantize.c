/* The ops that quantize and dequantize, and the checking of annotations. */
#include "core/ops/math/quantize.h"

#include "core/ops/kernel.h"
#include "core/ops/rule.h"

#include <math.h>

typedef struct integer_range {
    int32_t low, high;
} integer_range;

static const integer_range ranges[] = {
    [QRT_U8] = {0, UINT8_MAX},
    [QRT_I8] = {INT8_MIN, INT8_MAX},
    [QRT_U16] = {0, UINT16_MAX},
    [QRT_I16] = {INT16_MIN, INT16_MAX},
};

int32_t quantize_real(float x, float scale, int32_t zero_point, qrt_type type)
{
    float rounded = rintf(x / scale) + (float)zero_point;
    if (!(rounded > (float)ranges[type].low))
        return ranges[type].low;
    return rounded < (float)ranges[type].high ? (int32_t)rounded : ranges[type].high;
}

byte_mapping mapping_for(const float *x, int64_t count)
{
    float low = 0, high = 0;
    for (int64_t i = 0; i < count; i++) {
        low = x[i] < low ? x[i] : low;
        high = x[i] > high ? x[i] : high;
    }
    float scale = high > low ? (high - low) / UINT8_MAX : 1;
    return (byte_mapping){scale, quantize_real(-low, scale, 0, QRT_U8)};
}

/* ---- Annotations ---- */

qrt_status check_zero_points(const qrt_quant *q, int64_t count, qrt_error *error)
{
    if (q->type != QRT_U8 && q->type != QRT_I8)
        return FAIL(error, QRT_INVALID, "a quantized input must be uint8 or int8");
    for (int64_t i = 0; q->zero_points && i < count; i++)
        if (q->zero_points[i] < ranges[q->type].low || q->zero_points[i] > ranges[q->type].high)
            return FAIL(error, QRT_INVALID, "zero point %d does not fit %s", q->zero_points[i],
                        type_name(q->type));
    return QRT_OK;
}

qrt_status check_fixed_annotation(const node *n, int slot, qrt_error *error)
{
    const qrt_quant *q = node_input(n, slot) ? node_quant(n, slot) : NULL;
    if (!q)
        return QRT_OK;
    if (q->granularity != QRT_PER_TENSOR || !q->scales)
        return FAIL(error, QRT_UNSUPPORTED, "input \"%s\" must have one scale",
                    n->inputs[slot]->name);
    TRY(require_type(n->inputs[slot], TYPE_SET(QRT_F32), error));
    return check_zero_points(q, 1, error);
}

qrt_status check_plain_annotation(const node *n, int slot, qrt_error *error)
{
    if (node_input(n, slot) && node_quant(n, slot) && node_quant(n, slot)->pre_scale)
        return FAIL(error, QRT_UNSUPPORTED, "input \"%s\" must have no pre-scale",
                    n->inputs[slot]->name);
    return check_fixed_annotation(n, slot, error);
}

qrt_status check_weights(const node *n, int slot, qrt_error *error)
{
    const value *weights = n->inputs[slot];
    const qrt_quant *q = node_quant(n, slot);
    TRY(require_rank(weights, 2, 2, error));
    if (dim_fixed(weights->shape[0]) < 0 || dim_fixed(weights->shape[1]) < 0)
        return FAIL(error, QRT_INVALID, "input \"%s\" must have a fixed shape", weights->name);
    if (!q)
        return require_type(weights, TYPE_SET(QRT_F32), error);
    bool per_channel = q->granularity == QRT_PER_CHANNEL;
    if (q->type != weights->type || !q->scales || q->pre_scale || q->granularity >= QRT_PER_ROW ||
        (per_channel && q->axis != 0 && q->axis != 1))
        return FAIL(error, QRT_INVALID,
                    "the type or scales of the quantized weight \"%s\" are invalid", weights->name);
    return check_zero_points(q, per_channel ? weights->shape[q->axis]->value : 1, error);
}

/* ---- QuantizeLinear and DequantizeLinear ---- */

static qrt_status infer_scaled(graph *g, node *n, qrt_type result, qrt_error *error)
{
    const value *x = n->inputs[QUANTIZE_X], *scale = n->inputs[QUANTIZE_SCALE];
    const value *zero_point = node_input(n, QUANTIZE_ZERO_POINT);
    if (node_int(n, "block_size", 0) != 0)
        return FAIL(error, QRT_UNSUPPORTED, "quantization in blocks is not supported");
    if (node_int(n, "precision", 0) != 0 && node_int(n, "precision", 0) != QRT_F32)
        return FAIL(error, QRT_UNSUPPORTED, "the only precision supported is float32");
    TRY(require_type(scale, FLOAT_TYPES, error));
    TRY(require_rank(scale, 0, 1, error));
    const dim *channels = value_count(g, scale);
    if (zero_point)
        TRY(require_equal(n, channels, value_count(g, zero_point),
                          "the numbers of scales and zero points", error));
    if (!dim_is(dim_resolve(channels), 1)) {
        int axis;
        TRY(read_axis(n, 1, x->rank, &axis, error));
        TRY(require_equal(n, channels, x->shape[axis], "the numbers of scales and channels",
                          error));
    }
    dim_shape shape = shape_of(x);
    set_output(n, 0, result, &shape);
    return QRT_OK;
}

static qrt_status infer_quantize(graph *g, node *n, qrt_error *error)
{
    const value *zero_point = node_input(n, QUANTIZE_ZERO_POINT);
    qrt_type type;
    TRY(require_type(n->inputs[QUANTIZE_X], FLOAT_TYPES | TYPE_SET(QRT_I32), error));
    TRY(read_type(n, "output_dtype", zero_point ? zero_point->type : QRT_U8, &type, error));
    if (!(TYPE_SET(type) & (BYTE_TYPES | SHORT_TYPES)))
        return FAIL(error, QRT_UNSUPPORTED, "cannot quantize to %s", type_name(type));
    if (zero_point && zero_point->type != type)
        return FAIL(error, QRT_INVALID, "output_dtype is %s, but the zero point is %s",
                    type_name(type), type_name(zero_point->type));
    return infer_scaled(g, n, type, error);
}

static qrt_status infer_dequantize(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[QUANTIZE_X];
    qrt_type type;
    TRY(require_type(x, BYTE_TYPES | SHORT_TYPES | TYPE_SET(QRT_I32), error));
    TRY(require_same_type(node_input(n, QUANTIZE_ZERO_POINT), x, error));
    TRY(read_type(n, "output_dtype", n->inputs[QUANTIZE_SCALE]->type, &type, error));
    if (!type_is_float(type))
        return FAIL(error, QRT_INVALID, "cannot dequantize to %s", type_name(type));
    return infer_scaled(g, n, type, error);
}

static qrt_status run_scaled(const kernel_call *call)
{
    const tensor *x = &call->inputs[QUANTIZE_X], *scales = &call->inputs[QUANTIZE_SCALE];
    const tensor *zero_points = optional_input(call, QUANTIZE_ZERO_POINT), *y = call->outputs;
    int axis =
        tensor_count(scales) == 1 ? -1 : axis_from_front(node_int(call->node, "axis", 1), x->rank);
    walk w = {0};
    for (int i = 0; i < x->rank; i++)
        walk_add_axis(&w, x->shape[i], STRIDES(i == axis));
    while (walk_next(&w))
        for (int64_t i = 0; i < w.length; i++) {
            int64_t at = w.position + i, channel = walk_at(&w, 0, i);
            float scale = (float)real_at(scales, channel);
            int32_t zero_point = zero_points ? (int32_t)integer_at(zero_points, channel) : 0;
            if (call->node->op == OP_QUANTIZE)
                set_integer(y, at,
                            quantize_real((float)real_at(x, at), scale, zero_point, y->type));
            else
                set_real(y, at, (float)(integer_at(x, at) - zero_point) * scale);
        }
    return QRT_OK;
}

const op_row op_quantize = {
    "QuantizeLinear", 0,          2, 3, 1, "axis block_size output_dtype precision saturate",
    infer_quantize,   run_scaled,
};
const op_row op_dequantize = {
    "DequantizeLinear", 0, 2, 3, 1, "axis block_size output_dtype", infer_dequantize, run_scaled,
};

/* ---- DynamicQuantizeLinear ---- */

static qrt_status infer_dynamic_quantize(graph *g, node *n, qrt_error *error)
{
    (void)g;
    TRY(require_type(n->inputs[0], TYPE_SET(QRT_F32), error));
    dim_shape shape = shape_of(n->inputs[0]);
    set_output(n, 0, QRT_U8, &shape);
    for (int i = QUANTIZE_SCALE; i < n->output_count; i++)
        set_output(n, i, i == QUANTIZE_SCALE ? QRT_F32 : QRT_U8, &(dim_shape){0});
    return QRT_OK;
}

static qrt_status run_dynamic_quantize(const kernel_call *call)
{
    const float *x = call->inputs->data;
    uint8_t *y = call->outputs->data;
    int64_t count = tensor_count(call->inputs);
    byte_mapping mapping = mapping_for(x, count);
    for (int64_t i = 0; i < count; i++)
        y[i] = (uint8_t)quantize_real(x[i], mapping.scale, mapping.zero_point, QRT_U8);
    for (int i = QUANTIZE_SCALE; i < call->node->output_count; i++)
        set_real(&call->outputs[i], 0,
                 i == QUANTIZE_SCALE ? mapping.scale : (float)mapping.zero_point);
    return QRT_OK;
}

const op_row op_dynamic_quantize = {
    "DynamicQuantizeLinear", 0, 1, 1, 3, NULL, infer_dynamic_quantize, run_dynamic_quantize,
};
