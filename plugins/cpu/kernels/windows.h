/* The kernels of convolution, pooling and resizing, over channels-last tensors.
 *
 * A convolution is an indirect GEMM with one row per output pixel. There is no im2col copy: a row
 * is a series of runs of contiguous elements, and an indirection buffer holds each run's address.
 * The weights are a strip of panels (tile.h), whose last panel may be any whole number of vectors.
 *
 * Kernels may read QUANTIZED_SLACK bytes past a quantized tensor; those bytes meet zero weights. */
#ifndef QRT_CPU_WINDOWS_H
#define QRT_CPU_WINDOWS_H

#include "kernels/winograd.h"

enum { QUANTIZED_SLACK = 64 };

/* Multiplies any number of rows by part of a strip, a tile at a time. The last tile may overrun, so
 * `sources` and `sums` must have room for TILE_ROWS extra rows, with readable addresses. */
typedef struct indirect_gemm {
    bool integers; /* quantized values times int8 if true, FP32 if false */
    size_t rows, columns;
    const char *const *sources; /* run i of row r is at sources[i * source_stride + r] */
    size_t source_stride;
    size_t offset;      /* in bytes, added to every source */
    const char *zeros;  /* a source whose products are all zero, and may be skipped; or NULL */
    size_t runs, steps; /* `steps` is the k-steps in each run */
    const char *strip;
    size_t first_step, strip_steps;
    const int32_t *start; /* the initial sums: int32 or float */
    size_t start_stride;  /* 0 if all rows share them */
    int32_t *sums;        /* rows of STRIP_COLUMNS */
    uintptr_t prefetch;   /* as in tile.h; advances from tile to tile */
    size_t prefetch_stride;
    /* For multiply_gathered: the k-step of a run at which each column starts to read, padded to
     * whole vectors. What one vector reads lies within a vector's length from its first column's
     * start. */
    const int32_t *column_steps;
    size_t pixel_steps; /* the k-steps that may be read of an FP32 run */
} indirect_gemm;

/* multiply_line may compute up to DEPTHWISE_PIXELS - 1 pixels past the end of its line. */
enum { DEPTHWISE_PIXELS = TILE_ROWS + 1 };

/* INT8 depthwise convolution of consecutive pixels in one output line, for one strip of channels.
 *
 * Each input column that the pixels need is first copied into a "slot" of the scratch. There, one
 * channel's values from several window rows share a lane (a "stack" of one k-step), so that one
 * dot-product instruction covers several taps. A pixel's horizontal taps are consecutive slots. The
 * strip's k-steps are ordered by pass (see convolution.h), horizontal tap, then stack. */
typedef struct depthwise_line {
    size_t taps_down, taps_across, stacks, passes;
    const char *const *rows; /* per vertical tap, at the strip's first channel; NULL in padding */
    const char *padding;
    size_t input_width, pixel_bytes;
    size_t pixels, columns;
    size_t slots, pixel_slots;  /* the total, and the stride from one pixel to the next */
    const size_t *slot_columns; /* relative to `left`; the sum wraps around in the padding */
    size_t left;
    const char *strip;
    const int32_t *start;
    int32_t *sums; /* rows of STRIP_COLUMNS */
    void *scratch; /* aligned; STRIP_COLUMNS k-steps for each stack of each slot */
} depthwise_line;

/* Conv's epilogue, whose stages run in the order of the fields. It may compute in units of the
 * output's quantization scale, which saves a multiplication when requantizing. */
typedef struct window_epilogue {
    const float *scales; /* padded, like `bias`; NULL for float sums */
    const float *bias;
    bool sum_qdq; /* QDQ: round, clamp to [qdq_min, qdq_max], multiply by qdq_scale */
    float qdq_min, qdq_max, qdq_scale;
    const char *residual; /* or NULL; it may be where the sink writes */
    size_t residual_stride;
    bool residual_is_quantized; /* q then means q * residual_scale + residual_shift */
    float residual_scale, residual_shift;
    unary_op activation;
    bool rough;  /* the result is only read quantized, so SiLU and GELU may be approximated */
    float slope; /* leaky ReLU's; 1 for none */
    bool clamps_min, clamps_max;
    float least, greatest;
    bool in_output_units; /* the sink is quantized only; `greatest` prevents overflow */
    sink sink;
} window_epilogue;

/* Consecutive windows of one line, each cut to the same taps, which lie in the image. Strides are
 * in bytes. */
typedef struct pool_window {
    const char *first;
    size_t rows, columns, row_stride, column_stride;
    size_t more_planes, plane_stride; /* the window's planes after the first */
    size_t more_pixels, pixel_stride; /* the windows after the first */
    bool is_quantized, sums;          /* if false: FP32 input, and the maximum */
    float shift, scale;               /* the result is (sum or maximum + shift) * scale */
    bool keeps_codes; /* a maximum whose sink is only quantized, and like the input */
} pool_window;

/* Rows of floats. The stride is in elements, and is 0 to repeat one row. */
typedef struct float_rows {
    const float *first;
    size_t stride;
} float_rows;

/* Copies rows of floats into some columns of a sink. On the way, each stage that is present runs,
 * in the order of the fields. */
typedef struct channel_copy {
    const float *x;
    size_t stride; /* in elements */
    size_t rows, columns;
    float_rows scales, shifts; /* multiplied and added */
    const float *slopes;       /* PRelu's, for each column; padded */
    float least, greatest;
    /* QDQ, if `qdq_scale` is not 0: multiply by qdq_inverse, round, clamp and multiply again. */
    float qdq_inverse, qdq_min, qdq_max, qdq_scale;
} channel_copy;

/* Two input indices to interpolate between, and the weight of the second. */
typedef struct neighbours {
    size_t first, second;
    float weight;
} neighbours;

/* One line of a resized image, whose pixels are as wide as the sink. */
typedef struct resampling {
    const float *top, *bottom;
    float weight; /* of `bottom` */
    const neighbours *across;
    size_t pixels;
} resampling;

/* Moves a sink's origin to this row and column. */
static inline void move_sink(sink *to, size_t row, size_t column, size_t quantized_bytes)
{
    if (to->values)
        to->values += row * to->width + column;
    if (to->quantized) {
        to->quantized += row * to->quantizer.stride + column * quantized_bytes;
        to->quantizer.multipliers += column;
    }
}

/* These kernels do not support per-row quantization in their sinks. */
typedef struct window_kernels {
    size_t lanes; /* the columns in a vector */
    void (*multiply)(const indirect_gemm *t);
    /* FP32 depthwise: column c multiplies only element c of each run, so a run is one k-step. */
    void (*multiply_depthwise)(const indirect_gemm *t);
    /* For narrow groups: the columns of one vector multiply different parts of each run. It
     * takes a whole strip as one k-block. */
    void (*multiply_gathered)(const indirect_gemm *t);
    void (*multiply_line)(const depthwise_line *t);
    const winograd_kernels *winograd;
    /* Applies the epilogue to the first `columns` of each row of STRIP_COLUMNS sums. */
    void (*finish)(const window_epilogue *e, const int32_t *sums, size_t row, size_t rows,
                   size_t column, size_t columns);
    void (*pool)(const pool_window *p, size_t column, size_t columns, const sink *to, size_t row);
    void (*copy_channels)(const channel_copy *p, const sink *to, size_t row, size_t column);
    void (*resample)(const resampling *line, const sink *to, size_t row);
} window_kernels;

extern const window_kernels windows_portable, windows_avx2, windows_avx_vnni, windows_avx512,
    windows_avx512_vnni, windows_neon_dot;

#endif
