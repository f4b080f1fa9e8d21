/* The kernels of convolution, pooling and resizing, over channels-last tensors.
 *
 * A convolution is a product whose rows are pixels. A row is never gathered: it is a series of runs
 * of consecutive elements, each found through a table of addresses. The weights are a strip of
 * panels as in tile.h, except that the last panel may be any whole number of vectors.
 *
 * Codes may be read up to QUANTIZED_SLACK bytes past their end, and then meet weights of zero. */
#ifndef QRT_CPU_WINDOWS_H
#define QRT_CPU_WINDOWS_H

#include "kernels/kernels.h"

enum { QUANTIZED_SLACK = 32 };

/* Any number of rows times part of a strip, a tile at a time. The last tile may compute rows that
 * do not exist, so TILE_ROWS more need sources and room for sums. */
typedef struct window_product {
    bool integers; /* codes times int8, else floats */
    size_t rows, columns;
    const char *const *sources; /* that of row r in run i is at i * source_stride + r */
    size_t source_stride;
    size_t offset;      /* in bytes, added to every source */
    size_t runs, steps; /* `steps` in each run */
    const char *strip;
    size_t first_step, strip_steps;
    const int32_t *start; /* the sums to carry on from: integers or floats */
    size_t start_stride;  /* 0 if all rows share them */
    int32_t *sums;        /* rows of STRIP_COLUMNS */
    uintptr_t prefetch;   /* as in a tile; it moves on through the tiles */
    size_t prefetch_stride;
} window_product;

/* A depthwise line may compute fewer than this many pixels that do not exist. */
enum { DEPTHWISE_PIXELS = 4 };

/* Neighbouring pixels of one line of a depthwise convolution of codes, for one strip.
 *
 * The columns of the input that they need are first copied into slots. In a slot, a channel's codes
 * from the rows of the window are stacked, as many to a lane as make a step, so that one multiply
 * takes several taps. A pixel's taps across are consecutive slots. The strip's steps go by pass, by
 * tap across and by stack. */
typedef struct depthwise_line {
    size_t taps_down, taps_across, stacks, passes;
    const char *const *rows; /* for each tap down, at the strip's first channel; NULL in padding */
    const char *padding;
    size_t input_width, pixel_bytes;
    size_t pixels, columns;
    size_t slots, pixel_slots;  /* in all, and from one pixel to the next */
    const size_t *slot_columns; /* counted from `left`; the sum wraps around in the padding */
    size_t left;
    const char *strip;
    const int32_t *start;
    int32_t *sums; /* rows of STRIP_COLUMNS */
    void *scratch; /* aligned, with STRIP_COLUMNS steps for each stack of each slot */
} depthwise_line;

/* What happens to a convolution's sums, in the order of the fields. The unit of the results may be
 * the step of the sink's codes, which saves a multiplication. */
typedef struct window_epilogue {
    const float *scales; /* padded, like `bias`; NULL for float sums */
    const float *bias;
    bool rounds; /* to a whole number from `round_least` to `round_greatest`, times `round_unit` */
    float round_least, round_greatest, round_unit;
    const char *residual; /* or NULL; it may be where the sink writes */
    size_t residual_stride;
    bool residual_is_quantized; /* then a code stands for code * residual_unit + residual_shift */
    float residual_unit, residual_shift;
    unary_op activation;
    float slope; /* below zero; 1 for none */
    bool raises, lowers;
    float least, greatest;
    bool in_steps; /* the sink has codes alone, and `greatest` keeps the results within them */
    sink sink;
} window_epilogue;

/* The pixels of one window that lie in the image. Strides are in bytes. */
typedef struct pool_window {
    const char *first;
    size_t rows, columns, row_stride, column_stride;
    bool is_quantized, sums; /* the alternatives are floats, and the greatest */
    float shift, scale;      /* the result is (sum or greatest + shift) * scale */
} pool_window;

/* Rows of floats on their way to some columns of a sink: x * scale + shift, between two bounds. */
typedef struct placement {
    const float *x;
    size_t stride; /* in elements */
    size_t rows, columns;
    const float *scales, *shifts; /* by the sink's column, the shifts padded; or both NULL */
    float least, greatest;
} placement;

/* Two neighbours along an axis, and the weight of the second. */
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

/* No sink here has a scale for each row. */
typedef struct window_kernels {
    size_t lanes; /* the columns in a vector */
    void (*multiply)(const window_product *t);
    /* For floats. Column c multiplies element c of each run alone, so a run is one step. */
    void (*multiply_depthwise)(const window_product *t);
    void (*multiply_line)(const depthwise_line *t);
    /* `sums` has rows of STRIP_COLUMNS, of which `columns` count. */
    void (*finish)(const window_epilogue *e, const int32_t *sums, size_t row, size_t rows,
                   size_t column, size_t columns);
    void (*pool)(const pool_window *p, size_t column, size_t columns, const sink *to, size_t row);
    void (*place)(const placement *p, const sink *to, size_t row, size_t column);
    void (*resample)(const resampling *line, const sink *to, size_t row);
} window_kernels;

extern const window_kernels windows_portable, windows_avx2, windows_avx_vnni, windows_avx512,
    windows_avx512_vnni, windows_neon_dot;

#endif
