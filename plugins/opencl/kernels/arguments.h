/* What the host and the kernels agree on. This file is compiled both as C and as OpenCL C, so its
 * structs hold 32-bit members only.
 *
 * Every kernel takes one of these structs by value, then a buffer and an offset, in elements, for
 * each tensor; an absent tensor is a null buffer. With a struct of zeros, a kernel does nothing. */
#ifndef QRT_OPENCL_ARGUMENTS_H
#define QRT_OPENCL_ARGUMENTS_H

#define MAX_AXES 8

/* A GEMM work-group computes TILE_COLUMNS columns. A "band" is the work-items that span those
 * columns, one vector each, for a few rows held in registers. Successive bands take further
 * rows. */
#define TILE_COLUMNS 64
#define GEMM_BAND_ROWS 8
#define ATTENTION_BAND_ROWS 4

/* GEMM and GEMV read 32-bit words, each one float or four int8 values. A "quad" is four words
 * loaded together, and a tile in local memory holds TILE_WORDS of each row. */
#define WORD_BYTES 4
#define QUAD_WORDS 4
#define TILE_WORDS 16
#define TILE_QUADS (TILE_WORDS / QUAD_WORDS)

/* A GEMV work-group computes up to GEMV_ROWS rows and GEMV_LANES vectors of columns. */
#define GEMV_ROWS 8
#define GEMV_LANES 8

/* The logits that one work-group of TopTokens searches. */
#define TOP_SEGMENT 2048

#define WINDOW_AXES 3

#define DOT_PROBE_CASES 256

/* Numbered as qrt_type is. */
enum element_type {
    TYPE_F32 = 1,
    TYPE_U8 = 2,
    TYPE_I8 = 3,
    TYPE_I32 = 6,
    TYPE_I64 = 7,
    TYPE_BOOL = 9
};

/* What the elementwise kernel computes. Those up to DO_PRELU are also epilogue activations. */
enum operation {
    DO_COPY,
    DO_RELU,
    DO_GELU,
    DO_GELU_TANH,
    DO_TANH,
    DO_SILU,
    DO_HARD_SWISH,
    DO_PRELU,
    DO_SIGMOID,
    DO_ABS,
    DO_NEG,
    DO_SQRT,
    DO_RECIPROCAL,
    DO_EXP,
    DO_LOG,
    DO_ERF,
    DO_FLOOR,
    DO_CEIL,
    DO_ROUND,
    DO_SIGN,
    DO_SOFTPLUS,
    DO_SIN,
    DO_COS,
    DO_TAN,
    DO_ASIN,
    DO_ACOS,
    DO_ATAN,
    DO_SINH,
    DO_COSH,
    DO_ASINH,
    DO_ACOSH,
    DO_ATANH,
    DO_HARD_SIGMOID, /* takes x, a slope and an offset */
    DO_NOT,
    DO_IS_NAN,
    DO_ADD,
    DO_SUB,
    DO_MUL,
    DO_DIV,
    DO_POW,
    DO_MOD, /* has the sign of the divisor */
    DO_FMOD,
    DO_MIN,
    DO_MAX,
    DO_EQUAL,
    DO_LESS,
    DO_LESS_OR_EQUAL,
    DO_GREATER,
    DO_GREATER_OR_EQUAL,
    DO_AND,
    DO_OR,
    DO_CLIP,
    DO_WHERE,
    DO_QUANTIZE, /* both take x, a scale and a zero point */
    DO_DEQUANTIZE
};

enum reduction { REDUCE_SUM, REDUCE_MEAN, REDUCE_L2, REDUCE_PRODUCT, REDUCE_MAX, REDUCE_MIN };

/* An index_space has strides for this many tensors: the output and three inputs. */
#define SPACE_TENSORS 4

/* `count` indices, with each tensor's stride along each axis. The innermost axis comes first. */
typedef struct index_space {
    unsigned count, rank;
    unsigned extents[MAX_AXES];
    int strides[MAX_AXES][SPACE_TENSORS];
} index_space;

typedef struct elementwise_arguments {
    index_space space;
    unsigned operation;
    unsigned types[SPACE_TENSORS];
} elementwise_arguments;

/* Both index spaces address the input as their tensor 0. */
typedef struct reduce_arguments {
    index_space kept, reduced;
    unsigned reduction;
} reduce_arguments;

typedef struct layer_norm_arguments {
    unsigned rows, columns;
    unsigned centres; /* 1 for LayerNormalization, 0 for RMSNormalization */
    float epsilon;
} layer_norm_arguments;

/* A line is the elements along the softmax axis, which are `inner` apart. */
typedef struct softmax_arguments {
    unsigned lines, length, inner;
    unsigned logarithm;
} softmax_arguments;

/* [outer, choices, inner] becomes [outer, picks, inner], which has `count` elements. */
typedef struct gather_arguments {
    unsigned count, choices, picks, inner;
    unsigned type, index_type;
    unsigned negative_is_zero; /* else a negative index counts from the end */
    unsigned fault_code;       /* reported for an index out of range */
} gather_arguments;

typedef struct embedding_arguments {
    unsigned rows, columns, table_rows, id_count;
    unsigned table_type, id_type;
    unsigned scale_row_stride, scale_column_stride;
    unsigned accumulate;
} embedding_arguments;

/* A QDQ pair, as clamp(round(x / scale), low, high) * scale. A scale of 0 means no QDQ. */
typedef struct qdq {
    float scale, low, high;
} qdq;

/* Dynamic per-tensor quantization takes two launches: SCALING_MEASURE stores each row's range. */
enum scaling { SCALING_FIXED, SCALING_PER_ROW, SCALING_MEASURE, SCALING_PER_RUN };

typedef struct quantize_arguments {
    unsigned rows, columns, words; /* `words` in each row of the result, padding included */
    unsigned groups;               /* row r has the pre-scale of group r % groups */
    unsigned span;                 /* the words that one work-group writes */
    unsigned scaling;
    float scale;    /* for SCALING_FIXED */
    int zero_point; /* as a signed byte */
} quantize_arguments;

typedef struct epilogue_arguments {
    unsigned rows, columns;
    unsigned activation, residual_first;
    float slope, least, greatest;
    qdq sum_qdq, residual_qdq;
} epilogue_arguments;

typedef struct window_axis {
    int input, output; /* the images' extents */
    int size, stride, dilation, before, after;
} window_axis;

/* An image with fewer spatial axes has leading extents of 1. */
typedef struct sliding_window {
    unsigned taps;
    window_axis axes[WINDOW_AXES];
} sliding_window;

/* x has a row of `depth` words for each pixel and group. A Linear has one group, and no taps. */
typedef struct product_arguments {
    epilogue_arguments result;
    sliding_window window;
    unsigned groups, group_columns, depth;
    unsigned quads;   /* in a column of the weights, padding included */
    unsigned per_row; /* whether x has a scale for each row */
} product_arguments;

enum slide_kind { SLIDE_GREATEST, SLIDE_MEAN, SLIDE_PADDED_MEAN, SLIDE_WEIGHTED };

typedef struct slide_arguments {
    epilogue_arguments result;
    sliding_window window;
    qdq x_qdq;
    unsigned kind, shares_taps;
} slide_arguments;

/* `queries` and `keys` count one sample's. For packed inputs they are only upper bounds. */
typedef struct attention_arguments {
    unsigned samples, heads, queries, keys, depth, value_depth;
    unsigned bias_sample_stride, bias_head_stride, bias_query_stride, bias_key_stride;
    float scale;
    qdq score_qdq, weight_qdq;
} attention_arguments;

/* attention_row applies no QDQ. Each sample has one query, unless the queries are packed. */
typedef struct attention_row_arguments {
    attention_arguments attention;
    unsigned rows, cache_entries;
} attention_row_arguments;

typedef struct top_tokens_arguments {
    unsigned rows, length, segments, k, bans;
} top_tokens_arguments;

typedef struct dot_probe_arguments {
    unsigned count;
} dot_probe_arguments;

#endif
