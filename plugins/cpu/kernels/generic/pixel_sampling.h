/* Weighted sums of a channels-last image's pixels. The weights are computed for a vector of points
 * at a time, and each sum for a vector of channels at a time. */
#ifndef QRT_CPU_PIXEL_SAMPLING_H
#define QRT_CPU_PIXEL_SAMPLING_H

#include "kernels/generic/elementwise.h"
#include "kernels/sampling.h"

/* The pixels of one sum. Consecutive taps of a list are `stride` elements apart. */
typedef struct pixel_mix {
    const float *image;
    axis_taps rows, columns;
    size_t stride;
} pixel_mix;

/* Sums `vectors` vectors of channels from `first` on. Each has `lanes` lanes in use. */
INLINE void mix_channels(pixel_mix m, size_t first, size_t vectors, size_t lanes, const sink *to,
                         size_t row)
{
    floats sums[GROUP] = {0};
    for (size_t i = 0; i < m.rows.count; i++) {
        for (size_t j = 0; j < m.columns.count; j++) {
            const int32_t down = m.rows.offsets[i * m.stride],
                          across = m.columns.offsets[j * m.stride];
            if ((down | across) < 0)
                continue;
            const float *pixel = m.image + (size_t)(down + across) * to->width + first;
            const floats weight =
                splat(m.rows.weights[i * m.stride] * m.columns.weights[j * m.stride]);
            UNROLL (v, vectors)
                sums[v] = mul_add(load_some(pixel + v * LANES, lanes), weight, sums[v]);
        }
    }
    UNROLL (v, vectors)
        emit(to, row, first + v * LANES, lanes, sums[v]);
}

INLINE void mix_all_channels(pixel_mix m, const sink *to, size_t row)
{
    size_t first = 0;
    for (; first + GROUP_LANES <= to->width; first += GROUP_LANES)
        mix_channels(m, first, GROUP, LANES, to, row);
    for (; first + LANES <= to->width; first += LANES)
        mix_channels(m, first, 1, LANES, to, row);
    if (first < to->width)
        mix_channels(m, first, 1, to->width - first, to, row);
}

static void mix_pixels(const float *image, axis_taps rows, axis_taps columns, const sink *to,
                       size_t row)
{
    mix_all_channels((pixel_mix){image, rows, columns, 1}, to, row);
}

/* ---- GridSample ---- */

enum { CUBIC_TAPS = 4, MOST_ROW_TAPS = CUBIC_TAPS * CUBIC_TAPS };

/* As axis_taps, for a point in each lane. */
typedef struct lane_taps {
    ints offsets[MOST_ROW_TAPS];
    floats weights[MOST_ROW_TAPS];
    size_t count;
} lane_taps;

/* Maps whole positions into the axis, or to -1. */
INLINE floats padded_positions(const grid_sampling *g, floats at, float extent)
{
    if (g->padding == GRID_ZEROS || extent == 0)
        return choose((at >= 0) & (at < extent), at, splat(-1));
    if (g->padding == GRID_REFLECTION && extent > 1) {
        const float period = 2 * (extent - g->align_corners);
        at -= round_down(at / period) * period;
        at = choose(at < extent, at, period - !g->align_corners - at);
    }
    return minimum(maximum(at, splat(0)), splat(extent - 1));
}

INLINE floats tap_weights(grid_mode mode, floats distance)
{
    const float a = -0.75F;
    const floats d = absolute(distance);
    if (mode != GRID_CUBIC)
        return mode == GRID_LINEAR ? 1 - d : splat(1);
    return choose(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1,
                  ((a * d - 5 * a) * d + 8 * a) * d - 4 * a);
}

/* The taps along one axis, whose pixels are `pitch` apart. NaN counts as far below the image. */
INLINE void find_taps(const grid_sampling *g, size_t axis, floats coordinates, int32_t pitch,
                      lane_taps *t)
{
    const float extent = (float)g->extents[axis];
    const floats scaled = (coordinates + 1) * (extent - g->align_corners);
    floats at = (g->align_corners ? scaled : scaled - 1) * 0.5F;
    at = minimum(maximum(at, splat(-FARTHEST_PIXEL)), splat(FARTHEST_PIXEL + extent - 1));
    const floats first = g->mode == GRID_NEAREST ? to_floats(round_to_ints(at))
                                                 : round_down(at) - (float)(g->mode == GRID_CUBIC);
    t->count = g->mode == GRID_NEAREST ? 1 : g->mode == GRID_LINEAR ? 2 : CUBIC_TAPS;
    for (size_t i = 0; i < t->count; i++) {
        const ints positions = round_to_ints(padded_positions(g, first + (float)i, extent));
        t->offsets[i] = positions * pitch | (positions < 0);
        t->weights[i] = tap_weights(g->mode, first + (float)i - at);
    }
}

/* Replaces each of `rows` with its combinations with `more`. */
INLINE void cross_taps(lane_taps *rows, const lane_taps *more)
{
    for (size_t j = more->count; j--;) {
        for (size_t i = 0; i < rows->count; i++) {
            const ints a = rows->offsets[i], b = more->offsets[j];
            rows->offsets[j * rows->count + i] = (a + b) | ((a | b) < 0);
            rows->weights[j * rows->count + i] = rows->weights[i] * more->weights[j];
        }
    }
    rows->count *= more->count;
}

INLINE axis_taps taps_of_lane(const lane_taps *t, size_t lane, size_t count)
{
    return (axis_taps){(const int32_t *)t->offsets + lane, (const float *)t->weights + lane, count};
}

/* With one channel, the lanes stay with their points. */
INLINE floats sample_one_channel(const float *image, const lane_taps *rows,
                                 const lane_taps *columns)
{
    floats sum = splat(0);
    for (size_t i = 0; i < rows->count; i++) {
        for (size_t j = 0; j < columns->count; j++) {
            const ints inside = (rows->offsets[i] | columns->offsets[j]) >= 0;
            const ints offsets = (rows->offsets[i] + columns->offsets[j]) & inside;
            floats pixels = splat(0);
            UNROLL (lane, LANES)
                pixels[lane] = image[offsets[lane]];
            sum = mul_add(choose(inside, pixels, splat(0)), rows->weights[i] * columns->weights[j],
                          sum);
        }
    }
    return sum;
}

enum { NARROW = 4, CORNERS = 4 };
typedef float narrow_floats __attribute__((vector_size(NARROW * sizeof(float))));

/* Bilinear sampling of 2 to NARROW channels, as in a colour image. Each load and store takes a
 * whole narrow vector, which runs into the next pixel, so the last pixel is read from a copy. */
INLINE void sample_few_channels(const float *image, int32_t last, const lane_taps *rows,
                                const lane_taps *columns, size_t width, size_t count, float *y)
{
    ints offsets[CORNERS];
    floats weights[CORNERS];
    UNROLL (k, CORNERS) {
        const ints down = rows->offsets[k / 2], across = columns->offsets[k % 2];
        offsets[k] = (down + across) | ((down | across) < 0);
        weights[k] = rows->weights[k / 2] * columns->weights[k % 2];
    }
    float spare[2][NARROW] = {0}, results[(LANES + 1) * NARROW];
    UNROLL (c, NARROW)
        spare[1][c] = image[(size_t)last * width + smaller(c, width - 1)];
    for (size_t lane = 0; lane < count; lane++) {
        narrow_floats sum = {0}, pixel;
        UNROLL (k, CORNERS) {
            const int32_t at = offsets[k][lane];
            if (__builtin_expect((uint32_t)at < (uint32_t)last, 1))
                memcpy(&pixel, image + (size_t)at * width, sizeof pixel);
            else
                memcpy(&pixel, spare[at == last], sizeof pixel);
            sum += pixel * weights[k][lane];
        }
        memcpy(results + lane * width, &sum, sizeof sum);
    }
    memcpy(y, results, count * width * sizeof *y);
}

static void sample_lanes(const grid_sampling *g, const float *points, size_t count, const sink *to,
                         size_t row)
{
    lane_taps columns, rows, more;
    columns.count = 0;
    rows.offsets[0] = (ints){0};
    rows.weights[0] = splat(1);
    rows.count = 1;
    int32_t pixels = 1;
    for (size_t axis = 0; axis < g->axes; pixels *= g->extents[axis++]) {
        floats coordinates = splat(0);
        if (count == LANES && g->axes == 2) {
            UNROLL (lane, LANES)
                coordinates[lane] = points[2 * lane + axis];
        } else {
            for (size_t lane = 0; lane < count; lane++)
                coordinates[lane] = points[lane * g->axes + axis];
        }
        find_taps(g, axis, coordinates, pixels, axis == 0 ? &columns : axis == 1 ? &rows : &more);
        if (axis == 2)
            cross_taps(&rows, &more);
    }
    const bool plain = !to->quantized && pixels, bilinear = rows.count == 2 && columns.count == 2;
    if (plain && to->width == 1) {
        store_first(to->values + row, count, sample_one_channel(g->image, &rows, &columns));
        return;
    }
    if (plain && bilinear && to->width <= NARROW) {
        sample_few_channels(g->image, pixels - 1, &rows, &columns, to->width, count,
                            to->values + row * to->width);
        return;
    }
    const sink out = *to;
    for (size_t lane = 0; lane < count; lane++) {
        if (bilinear)
            mix_all_channels((pixel_mix){g->image, taps_of_lane(&rows, lane, 2),
                                         taps_of_lane(&columns, lane, 2), LANES},
                             &out, row + lane);
        else
            mix_all_channels((pixel_mix){g->image, taps_of_lane(&rows, lane, rows.count),
                                         taps_of_lane(&columns, lane, columns.count), LANES},
                             &out, row + lane);
    }
}

static void sample_grid(const grid_sampling *g, const float *points, size_t count, const sink *to,
                        size_t row)
{
    for (size_t i = 0; i < count; i += LANES)
        sample_lanes(g, points + i * g->axes, smaller(count - i, LANES), to, row + i);
}

#endif
