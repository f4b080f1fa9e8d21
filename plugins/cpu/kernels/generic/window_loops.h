/* The loop nests of a window tile, for every instruction set. Beyond products.h and vector.h, the
 * file that includes it first defines:
 *
 *   ints repeat_codes(const char *from)   LANES codes, repeated to fill the vector
 *   ints by_channel(ints sums)            puts lane l in place depthwise_channel(l)
 *   ints load_codes(const char *from)     LANES codes, one to a lane */
#ifndef QRT_CPU_WINDOW_LOOPS_H
#define QRT_CPU_WINDOW_LOOPS_H

#include "kernels/windows.h"

/* The heights that have loops of their own. Rows are dealt evenly, so nearly all tiles are tall. */
enum { LOW_TILE_ROWS = 2 };

/* What is constant in one copy of the loops. */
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
    return f.integers ? sizeof(ints) / CODE_BYTES : sizeof(floats);
}

INLINE void add_dense_step(window_form f, const char *const *rows, size_t at, const char *b,
                           lane_sums sums[TILE_ROWS][PANEL_VECTORS])
{
    UNROLL (r, f.rows) {
        int32_t codes;
        float element;
        memcpy(&codes, rows[r] + at, sizeof codes);
        memcpy(&element, rows[r] + at, sizeof element);
        UNROLL (v, f.vectors) {
            lane_sums *s = &sums[r][v];
            const char *weights = b + v * weight_bytes(f);
            if (f.integers)
                s->whole =
                    add_products(TILE_BYTES, s->whole, codes + (ints){0}, load_weights(weights));
            else
                s->real = add_float_products(s->real, splat(element), load(weights));
        }
    }
}

/* Floats have no slack after them, so only `last_lanes` of the last vector are read. */
INLINE void add_depthwise_step(window_form f, const char *const *rows, size_t at, size_t last_lanes,
                               const char *b, lane_sums sums[TILE_ROWS][PANEL_VECTORS])
{
    UNROLL (r, f.rows) {
        const char *a = rows[r] + at;
        UNROLL (v, f.vectors) {
            lane_sums *s = &sums[r][v];
            const char *weights = b + v * weight_bytes(f);
            const size_t lanes = v + 1 == f.vectors ? last_lanes : LANES;
            if (f.integers)
                s->whole =
                    add_products(TILE_BYTES, s->whole, repeat_codes(a + v * LANES * CODE_BYTES),
                                 load_weights(weights));
            else
                s->real = add_float_products(
                    s->real, load_first((const float *)a + v * LANES, lanes, splat(0)),
                    load(weights));
        }
    }
}

INLINE void add_runs(window_form f, const window_tile *t, size_t column,
                     lane_sums sums[TILE_ROWS][PANEL_VECTORS])
{
    const char *b =
        t->strip + (column / LANES * t->strip_steps + t->first_step * f.vectors) * weight_bytes(f);
    const char *const *sources = t->sources;
    const size_t start =
        t->offset + (f.depthwise ? column * (f.integers ? CODE_BYTES : sizeof(float)) : 0);
    const size_t end = start + t->steps * STEP_BYTES, prefetch_stride = t->prefetch_stride;
    const size_t last_lanes = smaller(t->columns - column - (f.vectors - 1) * LANES, LANES);
    uintptr_t prefetch =
        t->prefetch + column / (PANEL_VECTORS * LANES) * t->runs * t->steps * prefetch_stride;
    size_t runs = t->runs;
    do {
        const char *rows[TILE_ROWS];
        UNROLL (r, f.rows)
            rows[r] = sources[r];
        sources += t->source_stride;
        size_t at = start;
        do {
            if (f.depthwise) {
                add_depthwise_step(f, rows, at, last_lanes, b, sums);
            } else {
                /* NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie outside every object */
                __builtin_prefetch((const void *)prefetch, 0, SECOND_LEVEL);
                add_dense_step(f, rows, at, b, sums);
            }
            prefetch += prefetch_stride;
            b += f.vectors * weight_bytes(f);
            at += STEP_BYTES;
        } while (!f.depthwise && at != end);
    } while (--runs);
}

INLINE void multiply_window_panel(window_form f, const window_tile *t, size_t column)
{
    lane_sums sums[TILE_ROWS][PANEL_VECTORS];
    UNROLL (r, f.rows) {
        UNROLL (v, f.vectors) {
            const int32_t *from = t->start + r * t->start_stride + column + v * LANES;
            sums[r][v] = (lane_sums){load_ints(from), load(from)};
        }
    }
    add_runs(f, t, column, sums);
    int32_t *out = t->sums + column;
    UNROLL (r, f.rows) {
        UNROLL (v, f.vectors) {
            int32_t *to = out + r * STRIP_COLUMNS + v * LANES;
            if (!f.integers)
                store(to, sums[r][v].real);
            else
                store_ints(to, f.depthwise ? by_channel(sums[r][v].whole) : sums[r][v].whole);
        }
    }
}

INLINE void multiply_window_rows(bool integers, bool depthwise, size_t rows, const window_tile *t)
{
    for (size_t column = 0; column < t->columns; column += PANEL_VECTORS * LANES) {
        const size_t vectors = smaller(divide_up(t->columns - column, LANES), PANEL_VECTORS);
        UNROLL (v, PANEL_VECTORS)
            if (vectors == v + 1)
                multiply_window_panel((window_form){integers, depthwise, rows, v + 1}, t, column);
    }
}

INLINE void multiply_any_height(bool integers, const window_tile *t)
{
    if (t->rows == TILE_ROWS)
        multiply_window_rows(integers, false, TILE_ROWS, t);
    else if (t->rows > LOW_TILE_ROWS)
        multiply_window_rows(integers, false, TILE_ROWS - 1, t);
    else
        multiply_window_rows(integers, false, LOW_TILE_ROWS, t);
}

static void multiply_windows(const window_tile *t)
{
    if (t->integers)
        multiply_any_height(true, t);
    else
        multiply_any_height(false, t);
}

static void multiply_depthwise(const window_tile *t)
{
    if (t->integers)
        multiply_window_rows(true, true, TILE_ROWS, t);
    else
        multiply_window_rows(false, true, TILE_ROWS, t);
}

#endif
