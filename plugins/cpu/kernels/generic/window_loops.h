/* The indirect GEMM of windows.h, written once for every instruction set. */
#ifndef QRT_CPU_WINDOW_LOOPS_H
#define QRT_CPU_WINDOW_LOOPS_H

#include "kernels/windows.h"

/* A tile has LOW_TILE_ROWS, TILE_ROWS - 1 or TILE_ROWS rows. */
enum { LOW_TILE_ROWS = 2 };

/* The compile-time constants of one specialization of the loops. */
typedef struct window_form {
    bool integers, depthwise;
    size_t rows, vectors;
} window_form;

/* Only one member is in use. Casting between them instead would spoil the register allocation. */
typedef struct lane_sums {
    ints whole;
    floats real;
} lane_sums;

INLINE size_t weight_bytes(window_form f)
{
    return f.integers ? sizeof(ints) / QUANTIZED_BYTES : sizeof(floats);
}

INLINE void add_dense_step(window_form f, const char *const *rows, size_t at, const char *b,
                           lane_sums sums[TILE_ROWS][PANEL_VECTORS])
{
    UNROLL (r, f.rows) {
        int32_t quantized;
        float element;
        memcpy(&quantized, rows[r] + at, sizeof quantized);
        memcpy(&element, rows[r] + at, sizeof element);
        UNROLL (v, f.vectors) {
            lane_sums *s = &sums[r][v];
            const char *weights = b + v * weight_bytes(f);
            if (f.integers)
                s->whole = add_products(TILE_BYTES, s->whole, quantized + (ints){0},
                                        load_weights(weights));
            else
                s->real = add_float_products(s->real, splat(element), load(weights));
        }
    }
}

/* FP32 inputs have no slack at the end, so only `last_lanes` of the last vector are read. */
INLINE void add_depthwise_step(window_form f, const char *const *rows, size_t at, size_t last_lanes,
                               const char *b, lane_sums sums[TILE_ROWS][PANEL_VECTORS])
{
    UNROLL (r, f.rows) {
        const float *a = (const float *)(rows[r] + at);
        UNROLL (v, f.vectors) {
            const size_t lanes = v + 1 == f.vectors ? last_lanes : LANES;
            sums[r][v].real =
                add_float_products(sums[r][v].real, load_first(a + v * LANES, lanes, splat(0)),
                                   load(b + v * weight_bytes(f)));
        }
    }
}

/* Where the next tile of a panel starts. */
typedef struct tile_place {
    const char *const *sources;
    const int32_t *start;
    int32_t *sums;
    uintptr_t prefetch;
    const char *panel;
    size_t offset, last_lanes;
} tile_place;

INLINE bool all_are(const char *const *rows, size_t count, const char *source)
{
    UNROLL (r, count)
        if (__builtin_expect(rows[r] != source, 1))
            return false;
    return true;
}

INLINE void add_runs(window_form f, const indirect_gemm *t, tile_place *place,
                     lane_sums sums[TILE_ROWS][PANEL_VECTORS])
{
    const char *b = place->panel;
    const char *const *sources = place->sources;
    const size_t start = place->offset, last_lanes = place->last_lanes;
    const size_t end = start + t->steps * STEP_BYTES, prefetch_stride = t->prefetch_stride;
    uintptr_t prefetch = place->prefetch;
    size_t runs = t->runs;
    do {
        const char *rows[TILE_ROWS];
        UNROLL (r, f.rows)
            rows[r] = sources[r];
        sources += t->source_stride;
        /* In a small image, or with a large dilation, many taps read only padding. */
        if (!f.depthwise && f.vectors > 1 && all_are(rows, f.rows, t->zeros)) {
            b += t->steps * f.vectors * weight_bytes(f);
            continue;
        }
        size_t at = start;
        do {
            if (f.depthwise) {
                add_depthwise_step(f, rows, at, last_lanes, b, sums);
            } else {
                /* A tile of one vector is limited by its loads, so it does not prefetch. */
                if (f.vectors > 1) /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is never read */
                    __builtin_prefetch((const void *)prefetch, 0, LOCALITY_L2);
                add_dense_step(f, rows, at, b, sums);
            }
            prefetch += prefetch_stride;
            b += f.vectors * weight_bytes(f);
            at += STEP_BYTES;
        } while (!f.depthwise && at != end);
    } while (--runs);
    place->prefetch = prefetch;
}

INLINE void multiply_tile(window_form f, const indirect_gemm *t, tile_place *place)
{
    lane_sums sums[TILE_ROWS][PANEL_VECTORS];
    UNROLL (r, f.rows) {
        UNROLL (v, f.vectors) {
            const int32_t *from =
                place->start + (f.depthwise ? 0 : r * t->start_stride) + v * LANES;
            sums[r][v] = (lane_sums){load_ints(from), load(from)};
        }
    }
    add_runs(f, t, place, sums);
    UNROLL (r, f.rows) {
        UNROLL (v, f.vectors) {
            int32_t *to = place->sums + r * STRIP_COLUMNS + v * LANES;
            if (!f.integers)
                store(to, sums[r][v].real);
            else
                store_ints(to, sums[r][v].whole);
        }
    }
    place->sources += f.rows;
    place->start += f.rows * t->start_stride;
    place->sums += f.rows * STRIP_COLUMNS;
}

/* A short tile cannot keep the multipliers busy, so up to five tiles lose one row instead. */
INLINE void multiply_tiles(window_form f, const indirect_gemm *t, tile_place *place)
{
    size_t rows = t->rows;
    while (rows) {
        const bool whole = rows % TILE_ROWS == 0;
        if (f.depthwise || whole) {
            multiply_tile((window_form){f.integers, f.depthwise, TILE_ROWS, f.vectors}, t, place);
            rows -= smaller(rows, TILE_ROWS);
        } else if (rows > LOW_TILE_ROWS) {
            multiply_tile((window_form){f.integers, false, TILE_ROWS - 1, f.vectors}, t, place);
            rows -= smaller(rows, TILE_ROWS - 1);
        } else {
            multiply_tile((window_form){f.integers, false, LOW_TILE_ROWS, f.vectors}, t, place);
            rows = 0;
        }
    }
}

INLINE void multiply_panels(window_form f, const indirect_gemm *t)
{
    uintptr_t prefetch = t->prefetch;
    for (size_t column = 0; column < t->columns; column += PANEL_VECTORS * LANES) {
        const size_t vectors = smaller(divide_up(t->columns - column, LANES), PANEL_VECTORS);
        const size_t skipped = column / LANES * t->strip_steps + t->first_step * vectors;
        tile_place place = {.sources = t->sources,
                            .start = t->start + column,
                            .sums = t->sums + column,
                            .prefetch = prefetch,
                            .panel = t->strip + skipped * weight_bytes(f),
                            .offset = t->offset + (f.depthwise ? column * sizeof(float) : 0),
                            .last_lanes =
                                smaller(t->columns - column - (vectors - 1) * LANES, LANES)};
        UNROLL (v, PANEL_VECTORS)
            if (vectors == v + 1)
                multiply_tiles((window_form){f.integers, f.depthwise, 0, v + 1}, t, &place);
        prefetch = place.prefetch;
    }
}

static void multiply_windows(const indirect_gemm *t)
{
    if (t->integers)
        multiply_panels((window_form){.integers = true}, t);
    else
        multiply_panels((window_form){.integers = false}, t);
}

static void multiply_depthwise(const indirect_gemm *t)
{
    multiply_panels((window_form){.depthwise = true}, t);
}

#endif
