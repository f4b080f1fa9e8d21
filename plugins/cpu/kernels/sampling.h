/* The kernels that sample: images between their pixels, signals' spectra, and random numbers. */
#ifndef QRT_CPU_SAMPLING_H
#define QRT_CPU_SAMPLING_H

#include "kernels/kernels.h"

/* ---- Images ---- */

/* Pixels along one axis. An offset counts pixels from the image's start; -1 reads zeros. */
typedef struct axis_taps {
    const int32_t *offsets;
    const float *weights;
    size_t count;
} axis_taps;

typedef enum grid_mode { GRID_LINEAR, GRID_NEAREST, GRID_CUBIC, GRID_MODES } grid_mode;
typedef enum grid_padding { GRID_ZEROS, GRID_BORDER, GRID_REFLECTION, GRID_PADDINGS } grid_padding;

enum { MOST_GRID_AXES = 3 };

/* The limit on an image's extents, below which a float holds each position exactly. */
#define FARTHEST_PIXEL 0x1p21F

/* GridSample of one channels-last image with fewer than 2^31 pixels. */
typedef struct grid_sampling {
    grid_mode mode;
    grid_padding padding;
    bool align_corners;
    size_t axes;
    int32_t extents[MOST_GRID_AXES]; /* in the grid's order: the last axis first */
    const float *image;
} grid_sampling;

/* ---- Fourier transforms ---- */

enum { MOST_LINES = 16 };

/* A point is one float, or a real and an imaginary part. If y's are one float, the transform is an
 * inverse, and x holds only the first half of the frequencies. */
typedef struct fourier {
    size_t length; /* at least 1 */
    bool inverse;
    size_t x_parts, y_parts;
    size_t read, written; /* how many of a line's points x and y hold; the rest of x is zero */
    size_t step;          /* between a line's points, in points */
    const float *window;  /* `read` factors, or NULL */
} fourier;

/* ---- Random numbers ---- */

enum { RANDOM_BLOCK = 32 };

typedef struct sampling_kernels {
    /* Writes the weighted sum of the pixels at each of the rows and columns, as a row of `to`. */
    void (*mix_pixels)(const float *image, axis_taps rows, axis_taps columns, const sink *to,
                       size_t row);
    /* Samples `count` points into the rows of `to` from `row` on. */
    void (*sample_grid)(const grid_sampling *g, const float *points, size_t count, const sink *to,
                        size_t row);

    /* `transform` takes up to `lines` lines at once; a line's result does not depend on the others.
     * `scratch` is aligned to a cache line, and `plan_fourier` has prepared it. `fourier_bytes`
     * gives a size that serves every length up to `length`. */
    size_t lines;
    size_t (*fourier_bytes)(size_t length);
    void (*plan_fourier)(const fourier *f, void *scratch);
    void (*transform)(const fourier *f, const float *const *from, float *const *to, size_t count,
                      void *scratch);

    /* Writes `count` elements of Random's result to y, starting with element block * RANDOM_BLOCK.
     */
    void (*draw)(uint64_t key, bool normal, size_t block, size_t count, float *y);
} sampling_kernels;

#endif
