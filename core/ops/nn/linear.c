/* Linear, as plugin.h defines it: in FP32, with quantized weights alone, or in INT8. */
#include "core/ops/kernel.h"
#include "core/ops/math/activation.h"
#include "core/ops/math/product.h"
#include "core/ops/math/quantize.h"
#include "core/ops/rule.h"

static const activation *activation_of(const node *n)
{
    return find_activation(node_text(n, "activation", "none"));
}

static qrt_status check_annotations(const node *n, int output_axis, qrt_error *error)
{
    const qrt_quant *x = node_quant(n, LINEAR_X), *weight = node_quant(n, LINEAR_WEIGHT);
    if (weight && weight->granularity == QRT_PER_CHANNEL && weight->axis != output_axis)
        return FAIL(error, QRT_UNSUPPORTED, "the weight's scales must follow its output channels");
    if (!x)
        return QRT_OK;
    if (!weight)
        return FAIL(error, QRT_UNSUPPORTED, "a quantized input needs a quantized weight");
    if (!is_row_annotation(x) && !is_run_annotation(x) &&
        !(x->granularity == QRT_PER_TENSOR && x->scales))
        return FAIL(error, QRT_UNSUPPORTED,
                    "a quantized input needs one scale, or the per-row scales of plugin.h");
    return check_zero_points(x, 1, error);
}

static qrt_status infer_linear(graph *g, node *n, qrt_error *error)
{
    (void)g;
    const value *x = n->inputs[LINEAR_X], *weight = n->inputs[LINEAR_WEIGHT];
    const value *bias = node_input(n, LINEAR_BIAS), *residual = node_input(n, LINEAR_RESIDUAL);
    if (!activation_of(n))
        return FAIL(error, QRT_INVALID, "unknown activation \"%s\"",
                    node_text(n, "activation", ""));
    TRY(require_type(x, TYPE_SET(QRT_F32), error));
    TRY(require_rank(x, 1, QRT_MAX_RANK, error));
    TRY(require_same_type(bias, x, error));
    TRY(require_same_type(residual, x, error));
    int output_axis = node_int(n, "transposed", 0) ? 0 : 1;
    TRY(check_weights(n, LINEAR_WEIGHT, error));
    TRY(check_annotations(n, output_axis, error));
    TRY(require_equal(n, x->shape[x->rank - 1], weight->shape[1 - output_axis], "the inner extents",
                      error));
    dim_shape shape = shape_of(x);
    shape.dims[x->rank - 1] = weight->shape[output_axis];
    TRY(require_shape(n, bias, &(dim_shape){1, {weight->shape[output_axis]}}, error));
    TRY(require_shape(n, residual, &shape, error));
    set_output(n, 0, QRT_F32, &shape);
    return QRT_OK;
}

/* The context of one product of up to TILE_ROWS rows. `residual` and `y` point at its first row. */
typedef struct linear_rows {
    const qrt_quant *x_quant, *weight_quant;
    byte_mapping x_mapping; /* the scale is unused if each row has its own */
    float x_scales[TILE_ROWS];
    const float *bias, *residual;
    double (*activate)(double x);
    float *y;
} linear_rows;

static float pre_scaled(const qrt_quant *q, float x, int64_t channel)
{
    return q->pre_scale ? x * q->pre_scale[channel] : x;
}

static byte_mapping input_mapping(const qrt_quant *q, const tensor *x)
{
    if (q && q->granularity == QRT_PER_RUN)
        return mapping_for(x->data, tensor_count(x));
    return (byte_mapping){q && q->scales ? q->scales[0] : 1, q ? quant_zero_point(q, 0) : 0};
}

static float row_scale(const linear_rows *rows, const float *x, int64_t start, int64_t depth)
{
    const qrt_quant *q = rows->x_quant;
    if (!q || q->granularity != QRT_PER_ROW)
        return rows->x_mapping.scale;
    float high = SMALLEST_ROW_RANGE, low = 0;
    for (int64_t k = 0; k < depth; k++) {
        high = fmaxf(high, pre_scaled(q, x[start + k], k));
        low = fminf(low, pre_scaled(q, x[start + k], k));
    }
    return fmaxf(high / row_steps_above(q), -low / row_steps_below(q));
}

static void quantize_inputs(const product *p, span s, float *x)
{
    const linear_rows *rows = p->context;
    const qrt_quant *q = rows->x_quant;
    int32_t zero_point = rows->x_mapping.zero_point;
    for (int64_t i = 0; i < s.count; i++) {
        float scaled = pre_scaled(q, x[i], s.column + i);
        x[i] =
            (float)(quantize_real(scaled, rows->x_scales[s.row], zero_point, q->type) - zero_point);
    }
}

static void center_weights(const product *p, span s, float *weights)
{
    const linear_rows *rows = p->context;
    for (int64_t i = 0; i < s.count; i++)
        weights[i] -= (float)quant_zero_point(rows->weight_quant, s.column + i);
}

static void apply_epilogue(const product *p, span s, const double *sums)
{
    const linear_rows *rows = p->context;
    for (int64_t i = 0; i < s.count; i++) {
        int64_t column = s.column + i, at = s.row * p->columns + column;
        float y = (float)sums[i];
        if (rows->weight_quant)
            y *= rows->x_scales[s.row] * quant_scale(rows->weight_quant, column);
        if (rows->bias)
            y += rows->bias[column];
        if (rows->activate)
            y = (float)rows->activate(y);
        rows->y[at] = rows->residual ? y + rows->residual[at] : y;
    }
}

static qrt_status run_linear(const kernel_call *call)
{
    const node *n = call->node;
    const tensor *x = &call->inputs[LINEAR_X], *y = call->outputs;
    const tensor *bias = optional_input(call, LINEAR_BIAS);
    const tensor *residual = optional_input(call, LINEAR_RESIDUAL);
    int64_t depth = x->shape[x->rank - 1], columns = y->shape[y->rank - 1];
    int64_t row_count = columns ? tensor_count(y) / columns : 0;
    linear_rows rows = {.x_quant = node_quant(n, LINEAR_X),
                        .x_mapping = input_mapping(node_quant(n, LINEAR_X), x),
                        .weight_quant = node_quant(n, LINEAR_WEIGHT),
                        .bias = bias ? bias->data : NULL,
                        .activate = activation_of(n)->apply};
    product p = {
        .depth = depth,
        .columns = columns,
        .left = matrix_of(x, row_count, depth, false),
        .right =
            matrix_of(&call->inputs[LINEAR_WEIGHT], depth, columns, node_int(n, "transposed", 0)),
        .context = &rows,
        .adjust_left = rows.x_quant ? quantize_inputs : NULL,
        .adjust_right = rows.weight_quant && rows.weight_quant->zero_points ? center_weights : NULL,
        .store = apply_epilogue};
    for (int64_t first = 0; first < row_count; first += TILE_ROWS) {
        p.rows = least_int(TILE_ROWS, row_count - first);
        p.left.start = first * depth;
        for (int64_t i = 0; i < p.rows; i++)
            rows.x_scales[i] = row_scale(&rows, x->data, (first + i) * depth, depth);
        rows.residual = residual ? (const float *)residual->data + first * columns : NULL;
        rows.y = (float *)y->data + first * columns;
        product_run(&p);
    }
    return QRT_OK;
}

const op_row op_linear = {
    "Linear",     TRAIT_OWN,  2, LINEAR_INPUTS, 1, "transposed activation relaxed",
    infer_linear, run_linear,
};
