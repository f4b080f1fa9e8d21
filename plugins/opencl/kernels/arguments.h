/* What the host and the kernels agree on. This file is compiled both as C and as OpenCL C, so its
 * structs hold 32-bit members only.
 *
 * Every kernel takes one of these structs by value, then a buffer and an offset, in elements, for
 * each tensor; an absent tensor is a null buffer. With a struct of zeros, a kernel does nothing. */
#ifndef QRT_OPENCL_ARGUMENTS_H
#define QRT_OPENCL_ARGUMENTS_H

#define MAX_AXES 8

/* A work-group of a product computes TILE_COLUMNS columns. Its items form bands, which lie one
 * below another, and each item keeps a few rows of one vector of columns in registers. */
#define TILE_COLUMNS 64
#define GEMM_BAND_ROWS 8
#define ATTENTION_BAND_ROWS 4

/* The INT8 product works on words of four bytes, TILE_WORDS of each row at a time. */
#define WORD_BYTES 4
#define TILE_WORDS 16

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

/* What the elementwise kernel computes. Those up to DO_SILU can also be a Linear's activation. */
enum operation {
    DO_COPY,
    DO_RELU,
    DO_GELU,
    DO_GELU_TANH,
    DO_TANH,
    DO_SILU,
    DO_SIGMOID,
    DO_ABS,
    DO_NEG,
    DO_SQRT,
    DO_RECIPROCAL,
    DO_EXP,
    DO_LOG,
    DO_ERF,
    DO_NOT,
    DO_IS_NAN,
    DO_ADD,
    DO_SUB,
    DO_MUL,
    DO_DIV,
    DO_POW,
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

/* The tensors that one index space can walk together: a result and three inputs. */
#define SPACE_TENSORS 4

/* `count` indices, and where each falls in each tensor. Axes go from the innermost outwards. */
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

/* Both spaces walk the input, as their tensor 0. */
typedef struct reduce_arguments {
    index_space kept, reduced;
    unsigned reduction;
} reduce_arguments;

typedef struct layer_norm_arguments {
    unsigned rows, columns;
    float epsilon;
} layer_norm_arguments;

/* The elements of a line lie `inner` apart. */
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

typedef struct quantize_arguments {
    unsigned rows, columns, words; /* `words` in each row of the result, padding included */
    unsigned per_row;
    float scale;    /* unless per_row */
    int zero_point; /* as a signed byte */
} quantize_arguments;

typedef struct epilogue_arguments {
    unsigned rows, columns;
    unsigned activation;
} epilogue_arguments;

typedef struct gemm_int8_arguments {
    epilogue_arguments result;
    unsigned words;
    int zero_point; /* of x, as a signed byte */
} gemm_int8_arguments;

/* `queries` and `keys` are those of one sample, and only bounds where offsets are given. */
typedef struct attention_arguments {
    unsigned samples, heads, queries, keys, depth, value_depth;
    unsigned bias_sample_stride, bias_head_stride, bias_query_stride, bias_key_stride;
    float scale;
} attention_arguments;

typedef struct dot_probe_arguments {
    unsigned count;
} dot_probe_arguments;

#endif
