/* Quantization arithmetic, for the QDQ ops and for ops whose inputs have qrt_quant annotations. */
#ifndef QRT_OPS_MATH_QUANTIZE_H
#define QRT_OPS_MATH_QUANTIZE_H

#include "core/ops/op.h"

/* saturate(round(x / scale) + zero_point), for a `type` of 8 or 16 bits; ties go to even. */
int32_t quantize_real(float x, float scale, int32_t zero_point, qrt_type type);

typedef struct byte_mapping {
    float scale;
    int32_t zero_point;
} byte_mapping;

/* The uint8 scale and zero point that DynamicQuantizeLinear chooses for `x`. */
byte_mapping mapping_for(const float *x, int64_t count);

/* An annotation's scale and zero point for `channel`. A per-tensor annotation ignores `channel`. */
static inline float quant_scale(const qrt_quant *q, int64_t channel)
{
    return q->scales[q->granularity == QRT_PER_CHANNEL ? channel : 0];
}

static inline int32_t quant_zero_point(const qrt_quant *q, int64_t channel)
{
    return q->zero_points ? q->zero_points[q->granularity == QRT_PER_CHANNEL ? channel : 0] : 0;
}

/* Whether `q` is a valid QRT_PER_ROW: symmetric int8, or uint8 with a zero point of 1 to 127. */
static inline bool is_row_annotation(const qrt_quant *q)
{
    const int32_t zero_point = quant_zero_point(q, 0);
    if (q->granularity != QRT_PER_ROW)
        return false;
    return q->type == QRT_I8 ? !q->zero_points
                             : q->type == QRT_U8 && zero_point >= 1 && zero_point <= INT8_MAX;
}

/* Whether `q`, which may be NULL, is a valid QRT_PER_RUN. */
static inline bool is_run_annotation(const qrt_quant *q)
{
    return q && q->granularity == QRT_PER_RUN && q->type == QRT_U8 && !q->pre_scale;
}

/* A row's scale is max(max(high, SMALLEST_ROW_RANGE) / row_steps_above, -low / row_steps_below). */
#define SMALLEST_ROW_RANGE 1e-30F

static inline float row_steps_above(const qrt_quant *q)
{
    return (float)(q->type == QRT_U8 ? UINT8_MAX - quant_zero_point(q, 0) : INT8_MAX);
}

static inline float row_steps_below(const qrt_quant *q)
{
    return (float)(q->type == QRT_U8 ? quant_zero_point(q, 0) : INT8_MAX);
}

static inline const qrt_quant *node_quant(const node *n, int slot)
{
    return n->input_quant ? n->input_quant[slot] : NULL;
}

/* Checks that input `slot` is a fixed-shape matrix: FP32, or 8-bit with a matching annotation. */
qrt_status check_weights(const node *n, int slot, qrt_error *error);

/* Checks that the first `count` zero points lie in the annotation's type. */
qrt_status check_zero_points(const qrt_quant *q, int64_t count, qrt_error *error);

/* Checks that input `slot` has no annotation, or is FP32 with one fixed scale. */
qrt_status check_fixed_annotation(const node *n, int slot, qrt_error *error);

/* check_fixed_annotation, and also that the annotation has no pre-scale. */
qrt_status check_plain_annotation(const node *n, int slot, qrt_error *error);

/* For a per-tensor annotation: the quantized value of `x`, minus the zero point. */
static inline int32_t steps_from_zero(const qrt_quant *q, float x)
{
    return quantize_real(x, q->scales[0], quant_zero_point(q, 0), q->type) - quant_zero_point(q, 0);
}

/* Quantizes and dequantizes `x` with a per-tensor annotation. Returns `x` if `q` is NULL. */
static inline float as_annotated(const qrt_quant *q, float x)
{
    return q ? (float)steps_from_zero(q, x) * q->scales[0] : x;
}

#endif
