/* Every op, as X(ID, id). core/ops defines a row `op_<id>` for each. */
#ifndef QRT_GRAPH_OP_ID_H
#define QRT_GRAPH_OP_ID_H

#include <stdbool.h>

/* clang-format off */
#define ALL_OPS(X) \
    /* ONNX's, in the form that they have in the newest opset */ \
    X(ABS, abs) X(NEG, neg) X(SQRT, sqrt) X(RECIPROCAL, reciprocal) X(EXP, exp) X(LOG, log) \
    X(ERF, erf) X(TANH, tanh) X(SIGMOID, sigmoid) X(RELU, relu) X(GELU, gelu) X(NOT, not) \
    X(IS_NAN, is_nan) X(CAST, cast) X(CLIP, clip) \
    X(FLOOR, floor) X(CEIL, ceil) X(ROUND, round) X(SIGN, sign) X(SOFTPLUS, softplus) \
    X(SIN, sin) X(COS, cos) X(TAN, tan) X(ASIN, asin) X(ACOS, acos) X(ATAN, atan) \
    X(SINH, sinh) X(COSH, cosh) X(ASINH, asinh) X(ACOSH, acosh) X(ATANH, atanh) \
    X(HARD_SIGMOID, hard_sigmoid) X(HARD_SWISH, hard_swish) X(PRELU, prelu) X(MOD, mod) \
    X(ADD, add) X(SUB, sub) X(MUL, mul) X(DIV, div) X(POW, pow) X(MIN, min) X(MAX, max) \
    X(EQUAL, equal) X(LESS, less) X(LESS_OR_EQUAL, less_or_equal) X(GREATER, greater) \
    X(GREATER_OR_EQUAL, greater_or_equal) X(AND, and) X(OR, or) X(WHERE, where) \
    X(BITWISE_AND, bitwise_and) X(BITWISE_OR, bitwise_or) X(BITWISE_XOR, bitwise_xor) \
    X(BIT_SHIFT, bit_shift) X(BIT_CAST, bit_cast) X(CUM_PROD, cum_prod) X(DET, det) \
    X(IDENTITY, identity) X(RESHAPE, reshape) X(FLATTEN, flatten) X(SQUEEZE, squeeze) \
    X(UNSQUEEZE, unsqueeze) \
    X(SHAPE, shape) X(SIZE, size) X(CONSTANT_OF_SHAPE, constant_of_shape) X(RANGE, range) \
    X(TRANSPOSE, transpose) X(EXPAND, expand) X(TILE, tile) X(CONCAT, concat) X(SPLIT, split) \
    X(SLICE, slice) X(GATHER, gather) X(GATHER_ELEMENTS, gather_elements) \
    X(GATHER_ND, gather_nd) X(SCATTER_ELEMENTS, scatter_elements) X(SCATTER_ND, scatter_nd) \
    X(PAD, pad) X(RESIZE, resize) X(STFT, stft) \
    X(REDUCE_MEAN, reduce_mean) X(REDUCE_SUM, reduce_sum) X(REDUCE_MAX, reduce_max) \
    X(REDUCE_MIN, reduce_min) X(REDUCE_PROD, reduce_prod) X(REDUCE_L2, reduce_l2) \
    X(ARG_MAX, arg_max) X(ARG_MIN, arg_min) X(TOP_K, top_k) X(CUM_SUM, cum_sum) \
    X(SOFTMAX, softmax) X(LOG_SOFTMAX, log_softmax) X(LAYER_NORM, layer_norm) \
    X(RMS_NORM, rms_norm) X(RNN, rnn) X(GRU, gru) X(LSTM, lstm) \
    X(MATMUL, matmul) X(GEMM, gemm) X(MATMUL_INTEGER, matmul_integer) \
    X(QUANTIZE, quantize) X(DEQUANTIZE, dequantize) X(DYNAMIC_QUANTIZE, dynamic_quantize) \
    /* ONNX's, whose output shapes depend on data; the host runs them */ \
    X(NON_ZERO, non_zero) X(COMPRESS, compress) X(UNIQUE, unique) \
    X(NON_MAX_SUPPRESSION, non_max_suppression) X(IF, if) X(LOOP, loop) X(MEASURE, measure) \
    /* qrt's own, defined in plugin.h */ \
    X(LINEAR, linear) X(ATTENTION, attention) X(EMBEDDING, embedding) X(GATHER_ROWS, gather_rows) \
    X(CACHED_ATTENTION, cached_attention) X(TOP_TOKENS, top_tokens) X(RECURRENCE, recurrence) \
    X(CONV, conv) X(MAX_POOL, max_pool) X(AVERAGE_POOL, average_pool) X(GROUP_NORM, group_norm) \
    X(GRID_SAMPLE, grid_sample) X(ROI_ALIGN, roi_align) X(DFT, dft) X(RANDOM, random) \
    /* made by the readers, defined in core/ops/op.h */ \
    X(BROADCAST, broadcast) X(DEFAULT, default) \
    /* run by core alone, defined in core/ops/op.h */ \
    X(DIMS, dims) X(RANDOM_KEY, random_key) X(PACK, pack)
/* clang-format on */

#define OP_ENUMERATOR(ID, id) OP_##ID,
typedef enum op_id { ALL_OPS(OP_ENUMERATOR) OP_COUNT } op_id;
#undef OP_ENUMERATOR

/* Whether the op decides extents as it runs. See core/ops/dynamic/sizing.h. */
static inline bool op_sizes_outputs(op_id op)
{
    return op >= OP_NON_ZERO && op <= OP_MEASURE;
}

enum { LOOP_TRIPS, LOOP_CONDITION, LOOP_FIRST_CARRIED };

enum { LINEAR_X, LINEAR_WEIGHT, LINEAR_BIAS, LINEAR_RESIDUAL, LINEAR_INPUTS };
/* The same slots as Linear's, so that one piece of code can serve both. */
enum { CONV_X, CONV_WEIGHT, CONV_BIAS, CONV_RESIDUAL, CONV_INPUTS };
/* For QuantizeLinear and DequantizeLinear, and the outputs of DynamicQuantizeLinear. */
enum { QUANTIZE_X, QUANTIZE_SCALE, QUANTIZE_ZERO_POINT };
enum { SLICE_X, SLICE_STARTS, SLICE_ENDS, SLICE_AXES, SLICE_STEPS, SLICE_INPUTS };
enum { PAD_X, PAD_AMOUNTS, PAD_FILLING, PAD_INPUTS };
enum { RESIZE_X, RESIZE_ROI, RESIZE_SCALES, RESIZE_SIZES, RESIZE_INPUTS };
enum { ROI_X, ROI_BOXES, ROI_IMAGES, ROI_INPUTS };
enum { DFT_X, DFT_LENGTH };
enum { STFT_SIGNAL, STFT_STEP, STFT_WINDOW, STFT_LENGTH, STFT_INPUTS };
enum { RANDOM_KEY, RANDOM_SHAPE };

enum {
    ATTENTION_Q,
    ATTENTION_K,
    ATTENTION_V,
    ATTENTION_KEY_BIAS,
    ATTENTION_BIAS,
    ATTENTION_Q_OFFSETS,
    ATTENTION_KV_OFFSETS,
    ATTENTION_INPUTS
};

enum { CACHED_Q, CACHED_K, CACHED_V, CACHED_CACHE, CACHED_ENTRIES, CACHED_BIAS, CACHED_INPUTS };

enum { TOP_LOGITS, TOP_BANNED, TOP_INPUTS };
enum { TOP_SCORES, TOP_IDS, TOP_OUTPUTS };

enum {
    RECURRENT_X,
    RECURRENT_W,
    RECURRENT_R,
    RECURRENT_BIAS,
    RECURRENT_LENGTHS,
    RECURRENT_H,
    RECURRENT_C,
    RECURRENT_PEEPHOLES,
    RECURRENT_INPUTS
};

/* The first three are Linear's slots, and the rest are in the order of ONNX's. */
enum {
    RECURRENCE_X,
    RECURRENCE_WEIGHT,
    RECURRENCE_BIAS,
    RECURRENCE_LENGTHS,
    RECURRENCE_H,
    RECURRENCE_C,
    RECURRENCE_PEEPHOLES,
    RECURRENCE_INPUTS
};

enum { MAX_EMBEDDING_TABLES = 4 };

enum { PACK_ROWS, PACK_POSITIONS, PACK_OFFSETS, PACK_SLOTS, PACK_OUTPUTS };

#endif
