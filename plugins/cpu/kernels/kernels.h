/* What each instruction set provides. Kernels are pure: no allocation, threads or state.
 *
 * An array called padded can be read up to STRIP_COLUMNS elements past its end. Others are
 * touched only within their length. */
#ifndef QRT_CPU_KERNELS_H
#define QRT_CPU_KERNELS_H

#include "kernels/tile.h"

/* Linear works on this many columns at a time, which is a whole number of panels everywhere. */
enum { STRIP_COLUMNS = 64 };

/* A code is an activation's integer, moved into 0..255 if its type is signed. */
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

/* Fetches into the second-level cache, which can wait for more lines at once than the first. */
static inline void prefetch_far(const void *start, size_t bytes)
{
    for (size_t i = 0; i < bytes; i += CACHE_LINE)
        __builtin_prefetch((const char *)start + i, 0, SECOND_LEVEL);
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
    UNARY_GELU_ROUGH /* for results that are only ever quantized */
} unary_op;

typedef enum binary_op {
    BINARY_ADD,
    BINARY_SUB,
    BINARY_MUL,
    BINARY_DIV,
    BINARY_MIN,
    BINARY_MAX,
    BINARY_PRELU
} binary_op;

/* (x + shift) * slope, rounded to a whole number or not, plus offset, held between two bounds. */
typedef struct ramp {
    float shift, slope, offset, low, high;
    bool rounds;
} ramp;

typedef struct interval {
    float low, high;
} interval;

#define LEAST_RANGE 1e-30F
#define INT16_NORM 32700.0F /* short of INT16_MAX, for the rounding in a sum of squares */

/* code = clamp(round(x * multipliers[column]) + zero_point). With `per_row`, the product is first
 * divided by a scale of the row's own, which is left in the last four bytes of the row of codes. */
typedef struct quantizer {
    const float *multipliers; /* padded */
    int32_t zero_point;
    bool per_row;
    size_t stride; /* bytes in a row of codes */
    /* With `per_run`, every row has the same scale, and before it a byte with the zero point. Only
     * the copy that writes the codes knows either; the others have a zero point of 1 more than
     * the tiles' quantized_offset. */
    bool per_run;
    float run_scale;
} quantizer;

static inline size_t run_zero_point_at(const quantizer *q, size_t row)
{
    return (row + 1) * q->stride - sizeof(float) - 1;
}

/* Where rows of results go: to floats, to codes, or to both. */
typedef struct sink {
    size_t width;
    float *values;      /* or NULL */
    uint8_t *quantized; /* or NULL */
    quantizer quantizer;
} sink;

/* activation((sum - offset) * scale * row scale + bias) + residual; for float sums, `offsets` is
 * NULL, and `scales` may be. */
typedef struct epilogue {
    const int32_t *offsets; /* padded, like the next two */
    const float *scales;
    const float *bias;
    const uint8_t *row_scales; /* NULL, or row 0's float; the others follow at the stride */
    size_t row_scale_stride;
    unary_op activation;
    const float *residual; /* NULL, or as wide as the sink; it may be the sink's values */
    sink sink;             /* not per row */
} epilogue;

typedef struct norm {
    size_t width;
    const float *gamma, *beta; /* padded */
    float epsilon;
    bool uncentred; /* the mean is taken to be 0 */
} norm;

/* Some queries of one head of one sample. Strides are in elements. */
typedef struct attention_head {
    size_t queries, keys; /* at least 1 each */
    size_t depth, value_depth;
    float scale;
    const float *score_grid, *weight_grid; /* as in plugin.h, or NULL; not with `relaxed` */
    bool relaxed;                          /* int16 operands are allowed; never with either bias */
    const float *q, *k, *v;
    size_t qk_stride, v_stride;
    const uint32_t *key_rows; /* the row of k, v and key_bias for each key */
    const float *key_bias;    /* or NULL */
    const float *bias;        /* or NULL; with it, key i is row i */
    size_t bias_stride;       /* from one query to the next */
    sink sink;                /* not per row */
    size_t row, column;       /* of the first result in the sink */
} attention_head;

/* A few queries of some neighbouring heads, whose keys are not worth packing. */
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

/* Of some numbers: the greatest, or -FLT_MAX if that is greater, and the sum of e^(x - top). */
typedef struct summary {
    float top, mass;
} summary;

typedef struct kernel_set {
    const tile_set *tiles;
    const struct window_kernels *windows; /* see windows.h */
    bool fast_int16;                      /* whether int16 products are quicker than float ones */

    /* Finishes `rows` rows of STRIP_COLUMNS sums, dropping the columns past the sink's width. */
    void (*finish)(const epilogue *e, const void *sums, size_t row, size_t rows, size_t column);
    /* Prefetches what `finish` will touch. */
    void (*anticipate)(const epilogue *e, size_t row, size_t rows, size_t column);
    /* For weights with zero points: takes each row's term times each column's from such sums. */
    void (*correct)(int32_t *sums, size_t rows, const int32_t *row_terms,
                    const int32_t *column_terms);
    int32_t (*sum_quantized)(const uint8_t *quantized, size_t count);

    /* `scratch` is aligned to a cache line, with the size that `attention_bytes` gives. */
    void (*attend)(const attention_head *head, void *scratch);
    size_t (*attention_bytes)(size_t keys, size_t depth, size_t value_depth);
    /* The same, with the size that `direct_bytes` gives. */
    void (*attend_directly)(const direct_attention *heads, void *scratch);
    size_t (*direct_bytes)(size_t keys);

    /* Summarises 1 to STRIP_COLUMNS numbers in each of `rows` rows. */
    void (*summarize)(const float *x, size_t x_stride, size_t rows, size_t count, summary *to,
                      size_t to_stride);
    summary (*merge_summaries)(const summary *parts, size_t count);

    /* One row each. In `normalize`, y may be x. */
    void (*quantize)(const quantizer *q, const float *x, size_t count, uint8_t *quantized);
    /* Writes whole vectors of int16, scaled to the length INT16_NORM, and gives their scale. */
    float (*to_int16)(const float *x, size_t count, void *words);
    void (*normalize)(const norm *n, const float *x, float *y);
    void (*softmax)(const float *x, size_t count, float *y);
    void (*log_softmax)(const float *x, size_t count, float *y);

    /* Of `rows` by `columns` floats. Strides are in elements. */
    void (*transpose)(const float *x, size_t x_stride, size_t rows, size_t columns, float *y,
                      size_t y_stride);

    float (*sum)(const float *x, size_t count);      /* which zeros at the end do not change */
    interval (*range)(const float *x, size_t count); /* which takes in 0 */

    /* In these three, y may be an input. */
    void (*ramp)(const ramp *r, const float *x, size_t count, float *y);
    void (*unary)(unary_op op, const float *x, size_t count, float *y);
    /* A stride is 1, or 0 to repeat one element. */
    void (*binary)(binary_op op, const float *a, size_t a_stride, const float *b, size_t b_stride,
                   size_t count, float *y);
} kernel_set;

extern const kernel_set kernels_portable, kernels_avx2, kernels_avx_vnni, kernels_avx512,
    kernels_avx512_vnni, kernels_neon_dot;

#endif
