/* Parts for the cases of qrt's own ops: annotations, weights, Linears and packing. */
#ifndef QRT_CHECK_LAYERS_H
#define QRT_CHECK_LAYERS_H

#include "check/case.h"

/* Tolerances for approximate activations after INT8 products, for `relaxed` products and attention,
 * and for chains, in which a small error can change a later quantized value. */
#define INT8_ACTIVATION_TOLERANCE 1e-3
#define RELAXED_PRODUCT_TOLERANCE 1e-2
#define RELAXED_TOLERANCE 4e-2
#define INT8_CHAIN_TOLERANCE 1e-1

/* How a tensor is quantized; type 0 if it is not. */
typedef struct scheme {
    qrt_type type;
    qrt_granularity granularity;
    bool asymmetric, pre_scaled;
} scheme;

/* clang-format off */
#define FLOATS {0}
#define STATIC_U8 {QRT_U8, .asymmetric = true}
#define STATIC_I8 {.type = QRT_I8}
#define SMOOTHED_U8 {QRT_U8, .asymmetric = true, .pre_scaled = true}
#define ROWS_I8 {QRT_I8, .granularity = QRT_PER_ROW}
#define ROWS_U8 {QRT_U8, QRT_PER_ROW, .asymmetric = true, .pre_scaled = true}
#define CHANNELS_I8 {QRT_I8, .granularity = QRT_PER_CHANNEL}
#define CHANNELS_U8 {QRT_U8, QRT_PER_CHANNEL, .asymmetric = true}
/* clang-format on */

typedef struct weights {
    value *value;
    const qrt_quant *quant;
} weights;

typedef struct precision {
    const char *name;
    scheme input, weight;
} precision;

typedef struct dense {
    const char *name;
    int64_t depth, width;
    const char *activation;
    bool transposed, unbiased, with_residual, relaxed;
} dense;

/* `channels` lie along `axis` for scales, and along the last axis for a pre-scale. */
const qrt_quant *annotate(check_case *c, scheme how, int axis, int64_t channels, filling scales);

const qrt_quant *annotate_input(check_case *c, scheme how, int64_t depth);

/* A matrix whose elements, once dequantized, reach about `size` in magnitude. */
weights random_weights(check_case *c, scheme how, case_shape shape, int axis, double size);

value *annotated(check_case *c, op_id op, const attribute *attributes, value *const *inputs,
                 int input_count, const qrt_quant *const *quants);

value *linear(check_case *c, const precision *p, const dense *d, value *x, const qrt_quant *x_quant,
              value *residual);

/* Pack's outputs, or NULL after a failure. */
value **pack_by_mask(check_case *c, value *key_bias);

value *gather_rows(check_case *c, value *x, value *index);

#endif
