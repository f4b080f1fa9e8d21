/* The kernels that each instruction set provides. They are pure: no allocation, threads or state.
 *
 * Kernels may read up to STRIP_COLUMNS elements past the end of an array marked "padded". Other
 * arrays are accessed only within their length. A "row" is a tensor's last axis. */
#ifndef QRT_CPU_KERNELS_H
#define QRT_CPU_KERNELS_H

#include "kernels/tile.h"

/* A strip is the block of output columns in one item of work: whole panels, in every tile_set. */
enum { STRIP_COLUMNS = 64 };

/* Quantized activations are always stored in 0..255: int8 values are shifted up by 128. */
enum { QUANTIZED_MAX = 255, SIGNED_QUANTIZED_OFFSET = 128 };

static inline size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t divide_up(size_t count, size_t unit)
{
    return (count + unit - 1) / unit;
}

static inline size_t round_up(size_t count, size_t unit)
{
    return divide_up(count, unit) * unit;
}

/* Prefetches into the L2 cache, which can have more misses outstanding than L1. */
static inline void prefetch_l2(const void *start, size_t bytes)
{
    for (size_t i = 0; i < bytes; i += CACHE_LINE)
        __builtin_prefetch((const char *)start + i, 0, LOCALITY_L2);
}

/* For what is needed soon, or is in pages not used lately: Zen 5 drops many prefetches into L2. */
static inline void prefetch_l1(const void *start, size_t bytes)
{
    for (size_t i = 0; i < bytes; i += CACHE_LINE)
        __builtin_prefetch((const char *)start + i);
}

typedef enum unary_op {
    UNARY_NONE,
    UNARY_RELU,
    UNARY_GELU,
    UNARY_GELU_TANH,
    UNARY_TANH,
    UNARY_SILU,
    UNARY_SIGMOID,
    UNARY_ERF,
    UNARY_SQRT,
    UNARY_HARD_SWISH,
    UNARY_ABS,
    UNARY_RECIPROCAL,
    UNARY_EXP,
    UNARY_SOFTPLUS,
    UNARY_GELU_ROUGH, /* a faster approximation, for results that are only read quantized */
    /* No epilogue has the rest. */
    UNARY_LOG,
    UNARY_SIN,
    UNARY_COS,
    UNARY_TAN,
    UNARY_ATAN,
    UNARY_FLOOR,
    UNARY_CEIL,
    UNARY_SIGN,
    UNARY_SQUARE,
    UNARY_CUBE,
    UNARY_IS_NAN,
    UNARY_IS_ZERO,
    UNARY_IS_NOT_ZERO
} unary_op;

typedef enum binary_op {
    BINARY_ADD,
    BINARY_SUB,
    BINARY_MUL,
    BINARY_DIV,
    BINARY_MIN,
    BINARY_MAX,
    BINARY_PRELU,
    BINARY_POW,
    /* Comparisons give 0 or 1. */
    BINARY_EQUAL,
    BINARY_LESS,
    BINARY_LESS_OR_EQUAL,
    BINARY_GREATER,
    BINARY_GREATER_OR_EQUAL,
    BINARY_MOD, /* has the sign of the divisor */
    BINARY_FMOD /* has the sign of the dividend */
} binary_op;

/* clamp((x + shift) * slope + offset, low, high). With `rounds`, the product is rounded first. */
typedef struct affine {
    float shift, slope, offset, low, high;
    bool rounds;
} affine;

typedef struct interval {
    float low, high;
} interval;

#define LEAST_RANGE 1e-30F
#define INT16_NORM 32700.0F /* below INT16_MAX, to allow for rounding in the sum of squares */

/* q = clamp(round(x * multipliers[column]) + zero_point). With `per_row`, the product is first
 * divided by a dynamic scale, which is stored in the last four bytes of the quantized row. */
typedef struct quantizer {
    const float *multipliers; /* padded */
    int32_t zero_point;
    bool per_row;
    size_t stride; /* bytes from one quantized row to the next */
    /* With `per_run`, all rows store the same dynamic scale, preceded by a zero-point byte. Only
     * the step that quantizes has the true `run_scale` and `zero_point` here. For the readers,
     * `zero_point` is tile_set.quantized_offset + 1, which makes the packed offsets column sums. */
    bool per_run;
    float run_scale;
} quantizer;

static inline size_t run_zero_point_at(const quantizer *q, size_t row)
{
    return (row + 1) * q->stride - sizeof(float) - 1;
}

/* How many rows to take through each pass at a time: several if they are short. */
enum { MOST_ROWS_TOGETHER = 8, ELEMENTS_TOGETHER = 2048 };

static inline size_t rows_together(size_t width)
{
    return smaller(larger(ELEMENTS_TOGETHER / width, 1), MOST_ROWS_TOGETHER);
}

/* Where a kernel writes rows of results: as FP32 `values`, as quantized values, or as both. */
typedef struct sink {
    size_t width;
    float *values;      /* or NULL */
    uint8_t *quantized; /* or NULL */
    quantizer quantizer;
} sink;

/* Linear's epilogue: activation((sum - offset) * scale * row scale + bias) + residual. For float
 * sums, `offsets` is NULL and `scales` may be NULL. */
typedef struct epilogue {
    const int32_t *offsets; /* padded, like the next two */
    const float *scales;
    const float *bias;
    const uint8_t *row_scales; /* NULL, or a float every `row_scale_stride` bytes */
    size_t row_scale_stride;
    unary_op activation;
    const float *residual; /* NULL, or as wide as the sink; it may be the sink's values */
    sink sink;             /* not per row */
} epilogue;

typedef struct norm {
    size_t width;
    const float *gamma, *beta; /* padded */
    float epsilon;
    bool uncentred; /* RMSNormalization: the mean is taken to be 0 */
} norm;

/* Some queries of one head of one sample. Strides are in elements. */
typedef struct attention_head {
    size_t queries, keys; /* at least 1 each */
    size_t depth, value_depth;
    float scale;
    const float *score_qdq, *weight_qdq; /* {scale, zero point} or NULL; NULL if `relaxed` */
    bool relaxed;                        /* integer operands are allowed */
    const float *q, *k, *v;
    size_t qk_stride, v_stride;
    const uint32_t *key_rows; /* for each key, its row in k, v and key_bias */
    const float *key_bias;    /* or NULL */
    const float *bias;        /* or NULL; if set, key i must be row i */
    size_t bias_stride;       /* from one query to the next */
    sink sink;                /* not per row */
    size_t row, column;       /* of the first result in the sink */
} attention_head;

/* A few queries for several adjacent heads, whose keys are read in place rather than packed. */
typedef struct direct_attention {
    size_t heads, queries, keys;
    size_t depth, value_depth;
    float scale;
    const float *q, *k, *v; /* at the first of the heads */
    size_t q_stride, k_stride, v_stride;
    const int32_t *key_rows; /* the row of k and v for each key; NULL if key i is row i */
    const float *bias;       /* NULL, or one for each key */
    size_t bias_stride;      /* from one head to the next */
    sink sink;               /* not per row */
    size_t row, column;      /* of the first result in the sink */
} direct_attention;

/* The maximum of some numbers (at least -FLT_MAX), and their sum of e^(x - max). */
typedef struct softmax_stats {
    float max, exp_sum;
} softmax_stats;

typedef struct kernel_set {
    const struct cell_kernels *cells;     /* see cells.h */
    const struct tensor_kernels *tensors; /* see tensors.h */
    const tile_set *tiles;
    const struct window_kernels *windows; /* see windows.h */
    bool fast_int16;                      /* whether int16 products are quicker than float ones */

    const struct sampling_kernels *sampling; /* see sampling.h */

    /* Applies the epilogue to `rows` rows of STRIP_COLUMNS sums, up to the sink's width. */
    void (*finish)(const epilogue *e, const void *sums, size_t row, size_t rows, size_t column);
    /* `finish` for up to TILE_ROWS rows or none, and then the TILE_BYTES product of the strip's
     * next rows, which may overwrite `sums`. NULL in an instruction set that gains nothing by
     * overlapping the two. */
    void (*finish_and_multiply)(const epilogue *e, const void *sums, size_t row, size_t rows,
                                size_t column, const tile *next);
    /* Prefetches what `finish` will touch. */
    void (*prefetch_epilogue)(const epilogue *e, size_t row, size_t rows, size_t column);
    /* Zero-point correction of a strip: sums[r][c] -= row_terms[r] * column_terms[c]. */
    void (*correct_sums)(int32_t *sums, size_t rows, const int32_t *row_terms,
                         const int32_t *column_terms);
    int32_t (*sum_quantized)(const uint8_t *quantized, size_t count);

    /* `scratch` is aligned to a cache line, with the size that `attention_bytes` gives. */
    void (*attend)(const attention_head *head, void *scratch);
    size_t (*attention_bytes)(size_t keys, size_t depth, size_t value_depth);
    /* Likewise; `direct_bytes` gives the size of `scratch`. */
    void (*attend_directly)(const direct_attention *heads, void *scratch);
    size_t (*direct_bytes)(size_t keys);

    /* Computes the softmax statistics of 1 to STRIP_COLUMNS numbers in each of `rows` rows. */
    void (*compute_stats)(const float *x, size_t x_stride, size_t rows, size_t count,
                          softmax_stats *to, size_t to_stride);
    softmax_stats (*merge_stats)(const softmax_stats *parts, size_t count);

    /* The same as `quantize` on each row, but faster. */
    void (*quantize_matrix)(const quantizer *q, const float *x, size_t rows, size_t width,
                            uint8_t *quantized);

    /* These process one row. In `normalize`, y may be x. */
    void (*quantize)(const quantizer *q, const float *x, size_t count, uint8_t *quantized);
    /* Scales x to the L2 norm INT16_NORM, writes whole vectors of int16, and returns the scale. */
    float (*to_int16)(const float *x, size_t count, void *to);
    void (*normalize)(const norm *n, const float *x, float *y);
    void (*softmax)(const float *x, size_t count, float *y);
    void (*log_softmax)(const float *x, size_t count, float *y);

    /* Transposes a matrix of `rows` by `columns` floats. Strides are in elements. */
    void (*transpose)(const float *x, size_t x_stride, size_t rows, size_t columns, float *y,
                      size_t y_stride);

    interval (*range)(const float *x, size_t count); /* widened to include 0 */

    /* In these three, y may be an input. */
    void (*affine)(const affine *r, const float *x, size_t count, float *y);
    void (*unary)(unary_op op, const float *x, size_t count, float *y);
    /* A stride is 1, or 0 to repeat one element. */
    void (*binary)(binary_op op, const float *a, size_t a_stride, const float *b, size_t b_stride,
                   size_t count, float *y);
} kernel_set;

extern const kernel_set kernels_portable, kernels_avx2, kernels_avx_vnni, kernels_avx512,
    kernels_avx512_vnni, kernels_neon_dot;

#endif
