/* Winograd's F(4 x 4, 3 x 3), which gives a "square" of 4 x 4 output pixels of a 3 x 3 convolution
 * with 36 products for each pair of channels instead of 144.
 *
 * The 6 x 6 input pixels of a square, and each 3 x 3 filter, are transformed into 36 "terms". Each
 * term then has a matrix product of its own, squares by channels times channels by columns, and a
 * third transform turns a square's 36 sums into its 16 results.
 *
 * Integer layers are exact. Their terms fit int16, and their sums are allowed to wrap around. The
 * last transform gives 576 = 9 * 2^6 times the result, modulo 2^32. Multiplying by the inverse of 9
 * and shifting leaves the result's low 26 bits, which is all of it under the limits below.
 *
 * The depth is cut into "slabs" of SLAB_STEPS k-steps, each one float or two int16. */
#ifndef QRT_CPU_KERNELS_WINOGRAD_H
#define QRT_CPU_KERNELS_WINOGRAD_H

#include "kernels/kernels.h"

enum {
    FILTER_SIDE = 3,
    SQUARE_SIDE = 4,
    TERM_SIDE = SQUARE_SIDE + FILTER_SIDE - 1,
    FILTER_TAPS = FILTER_SIDE * FILTER_SIDE,
    TERMS = TERM_SIDE * TERM_SIDE,
    SLAB_STEPS = 32,
    SLAB_ROW_BYTES = SLAB_STEPS * STEP_BYTES,
    BAND_VECTORS = 2 /* a "band" is the columns that are multiplied together */
};

/* Limits on an integer layer: the magnitude of a weight, and that of the sum of one column's
 * positive weights, or of its negative ones. */
enum { WINOGRAD_MAX_WEIGHT = INT16_MAX / 144, WINOGRAD_MAX_SUM = (1 << 25) / QUANTIZED_MAX };

/* The input of one square. Term t of slab s goes to `to + (s * TERMS + t) * term_bytes`. */
typedef struct square_input {
    bool integers;
    const char *pixels[TERMS];
    size_t steps;
    char *to;
    size_t term_bytes;
} square_input;

/* One slab of one band of weights, as they are packed for the indirect GEMM of windows.h. */
typedef struct slab_weights {
    const char *first;
    size_t step_bytes, tap_bytes, pass_bytes; /* the distances between packed k-steps, and so on */
    size_t packed_steps, passes;
} slab_weights;

/* The products of one slab and one band, for all terms and some squares. */
typedef struct slab_product {
    bool integers;
    bool resumes; /* adds to `sums` instead of overwriting them */
    size_t squares, steps, vectors;
    const char *inputs; /* for each term, a row of SLAB_ROW_BYTES for each square */
    size_t term_bytes;
    void *filters;     /* the transformed weights; aligned, with room for `filter_bytes` */
    void *sums;        /* aligned; BAND_VECTORS for each term of each square */
    slab_weights next; /* to prefetch */
} slab_product;

/* Consecutive squares of one band, which lie side by side in the image. */
typedef struct square_results {
    bool integers;
    size_t squares, vectors;
    const void *sums;
    const int32_t *start; /* added to each integer result */
    int32_t *to;          /* SQUARE_SIDE lines of pixels, each pixel a row of STRIP_COLUMNS */
    size_t line_pixels;
} square_results;

typedef struct winograd_kernels {
    bool has_integers;
    size_t tile_rows; /* the most squares that are multiplied at once */
    size_t filter_bytes;
    void (*transform_input)(const square_input *s);
    /* Fills in `p->filters`. */
    void (*transform_weights)(const slab_product *p, const slab_weights *from);
    void (*multiply)(const slab_product *p);
    void (*transform_sums)(const square_results *r);
} winograd_kernels;

#endif
