/* The kernels of kernels/winograd.h, written once for every instruction set. */
#ifndef QRT_CPU_GENERIC_WINOGRAD_H
#define QRT_CPU_GENERIC_WINOGRAD_H

#include "kernels/generic/window_loops.h"
#include "kernels/generic/winograd_transforms.h"

enum {
    SQUARE_TILE_ROWS = TILE_ROWS * PANEL_VECTORS / BAND_VECTORS,
    /* The extra k-step keeps the terms in different sets of the cache. */
    FILTER_TERM_VECTORS = (SLAB_STEPS + 1) * BAND_VECTORS,
    SQUARE_VECTORS = TERMS * BAND_VECTORS,
    /* A packed k-step of four bytes becomes two k-steps: its even channels, then its odd ones. */
    STEPS_PER_PACKED = 2 / QUANTIZED_BYTES
};

/* ---- The input ---- */

INLINE ints load_steps(term_type type, const char *pixel, size_t step, size_t lanes)
{
    if (type == TERM_FLOAT)
        return (ints)load_some((const float *)pixel + step, lanes);
#if FAST_INT16 && QUANTIZED_BYTES == 1
    return load_quantized_pairs(pixel + step * sizeof(int16_t));
#else
    return load_ints(pixel + step * STEP_BYTES);
#endif
}

INLINE void transform_steps(term_type type, const square_input *s, size_t step, size_t lanes)
{
    const size_t term_bytes = s->term_bytes;
    ints columns[TERM_SIDE][TERM_SIDE], line[TERM_SIDE], terms[TERM_SIDE];
    UNROLL (x, TERM_SIDE) {
        UNROLL (y, TERM_SIDE)
            line[y] = load_steps(type, s->pixels[y * TERM_SIDE + x], step, lanes);
        input_terms(type, line, columns[x]);
    }
    char *to = s->to + step / SLAB_STEPS * TERMS * term_bytes + step % SLAB_STEPS * STEP_BYTES;
    UNROLL (y, TERM_SIDE) {
        UNROLL (x, TERM_SIDE)
            line[x] = columns[x][y];
        input_terms(type, line, terms);
        UNROLL (x, TERM_SIDE) {
            store_ints(to, terms[x]);
            to += term_bytes;
        }
    }
}

static void transform_square(const square_input *s)
{
    for (size_t step = 0; step < s->steps; step += LANES) {
        if (FAST_INT16 && s->integers)
            transform_steps(TERM_INT16, s, step, LANES);
        else if (step + LANES <= s->steps)
            transform_steps(TERM_FLOAT, s, step, LANES);
        else
            transform_steps(TERM_FLOAT, s, step, s->steps - step);
    }
}

/* ---- The weights ---- */

INLINE ints widened_weights(const char *from, size_t half)
{
    if (QUANTIZED_BYTES == 2)
        return load_weights(from);
    return (ints)((signed_halves)((halves)load_ints(from) << (half ? 0 : 8)) >> 8);
}

/* Transforms one vector of columns of one k-step. */
INLINE void transform_filter(term_type type, const slab_weights *w, const char *from, size_t half,
                             ints *to)
{
    ints taps[FILTER_SIDE][FILTER_SIDE], rows[FILTER_SIDE][TERM_SIDE], terms[TERM_SIDE];
    UNROLL (tap, FILTER_TAPS) {
        const char *at = from + tap * w->tap_bytes;
        taps[tap / FILTER_SIDE][tap % FILTER_SIDE] =
            type == TERM_FLOAT ? load_ints(at) : widened_weights(at, half);
    }
    for (size_t pass = 1; type != TERM_FLOAT && pass < w->passes; pass++) {
        UNROLL (tap, FILTER_TAPS) {
            ints *sum = &taps[tap / FILTER_SIDE][tap % FILTER_SIDE];
            *sum = plus(type, *sum, 1,
                        widened_weights(from + pass * w->pass_bytes + tap * w->tap_bytes, half));
        }
    }
    UNROLL (y, FILTER_SIDE)
        filter_terms(type, taps[y], rows[y]);
    UNROLL (x, TERM_SIDE) {
        filter_terms(type, (const ints[]){rows[0][x], rows[1][x], rows[2][x]}, terms);
        UNROLL (y, TERM_SIDE)
            to[(y * TERM_SIDE + x) * FILTER_TERM_VECTORS] = terms[y];
    }
}

INLINE void transform_slab(term_type type, const slab_product *p, slab_weights w)
{
    const size_t halves_per_step = type == TERM_FLOAT ? 1 : STEPS_PER_PACKED, vectors = p->vectors;
    const size_t vector_bytes = weight_bytes((window_form){.integers = type != TERM_FLOAT});
    ints *to = p->filters;
    for (size_t step = 0; step < w.packed_steps; step++, w.first += w.step_bytes) {
        UNROLL (half, halves_per_step) {
            for (size_t v = 0; v < vectors; v++)
                transform_filter(type, &w, w.first + v * vector_bytes, half, to + v);
            to += BAND_VECTORS;
        }
    }
}

static void transform_weights(const slab_product *p, const slab_weights *from)
{
    if (FAST_INT16 && p->integers)
        transform_slab(TERM_INT16, p, *from);
    else
        transform_slab(TERM_FLOAT, p, *from);
}

/* ---- The products ---- */

/* The sums wrap around, which the signed addition of a set without VNNI may not do. */
INLINE ints add_wrapping_products(ints sums, ints a, ints b)
{
    if (QUANTIZED_BYTES == 1)
        return add_products(TILE_INT16, sums, a, b);
    return plus(TERM_INT32, sums, 1, add_products(TILE_INT16, (ints){0}, a, b));
}

INLINE void multiply_squares(window_form f, const slab_product *p, const char *a, const ints *b,
                             ints *to)
{
    lane_sums sums[SQUARE_TILE_ROWS][BAND_VECTORS];
    UNROLL (r, f.rows)
        UNROLL (v, f.vectors)
            sums[r][v] = (lane_sums){0};
    const char *end = a + p->steps * STEP_BYTES, *ahead = a + f.rows * SLAB_ROW_BYTES;
    do {
        __builtin_prefetch(ahead);
        UNROLL (r, f.rows) {
            int32_t pair;
            float element;
            memcpy(&pair, a + r * SLAB_ROW_BYTES, sizeof pair);
            memcpy(&element, a + r * SLAB_ROW_BYTES, sizeof element);
            UNROLL (v, f.vectors) {
                lane_sums *s = &sums[r][v];
                if (f.integers)
                    s->whole = add_wrapping_products(s->whole, pair + (ints){0}, b[v]);
                else
                    s->real = add_float_products(s->real, splat(element), load(b + v));
            }
        }
        ahead += f.rows * STEP_BYTES;
        b += BAND_VECTORS;
        a += STEP_BYTES;
    } while (a != end);
    const bool resumes = p->resumes;
    UNROLL (r, f.rows) {
        UNROLL (v, f.vectors) {
            ints *at = to + r * SQUARE_VECTORS + v;
            if (f.integers)
                *at = resumes ? plus(TERM_INT32, sums[r][v].whole, 1, *at) : sums[r][v].whole;
            else
                store(at, resumes ? sums[r][v].real + load(at) : sums[r][v].real);
        }
    }
}

/* Each term prefetches an equal share of the next slab's weights. */
INLINE void prefetch_weights(const slab_weights *w, size_t term)
{
    enum { SHARES = TERMS / FILTER_TAPS };
    for (size_t step = term % SHARES; step < w->packed_steps; step += SHARES)
        prefetch_l2(w->first + term / SHARES * w->tap_bytes + step * w->step_bytes,
                    BAND_VECTORS * sizeof(ints));
}

INLINE void multiply_terms(bool integers, size_t vectors, const slab_product *p)
{
    /* The tiles are of nearly equal height, since a short one cannot keep the multipliers busy. */
    const size_t tiles = divide_up(p->squares, SQUARE_TILE_ROWS);
    const size_t least = p->squares / tiles, taller = p->squares % tiles;
    for (size_t term = 0; term < TERMS; term++) {
        const char *a = p->inputs + term * p->term_bytes;
        const ints *b = (const ints *)p->filters + term * FILTER_TERM_VECTORS;
        ints *to = (ints *)p->sums + term * BAND_VECTORS;
        prefetch_weights(&p->next, term);
        for (size_t i = 0; i < tiles; i++) {
            const size_t rows = least + (i < taller);
            UNROLL (r, SQUARE_TILE_ROWS)
                if (rows == r + 1)
                    multiply_squares((window_form){integers, false, r + 1, vectors}, p, a, b, to);
            a += rows * SLAB_ROW_BYTES;
            to += rows * SQUARE_VECTORS;
        }
    }
}

static void multiply_slab(const slab_product *p)
{
    UNROLL (v, BAND_VECTORS) {
        if (p->vectors == v + 1 && FAST_INT16 && p->integers)
            multiply_terms(true, v + 1, p);
        else if (p->vectors == v + 1)
            multiply_terms(false, v + 1, p);
    }
}

/* ---- The results ---- */

INLINE void transform_vector(term_type type, const ints *sums, ints start, size_t line_pixels,
                             int32_t *to)
{
    ints rows[TERM_SIDE][SQUARE_SIDE], line[TERM_SIDE], results[SQUARE_SIDE];
    UNROLL (y, TERM_SIDE) {
        UNROLL (x, TERM_SIDE)
            line[x] = sums[(y * TERM_SIDE + x) * BAND_VECTORS];
        results_of_terms(type, line, rows[y]);
    }
    UNROLL (x, SQUARE_SIDE) {
        UNROLL (y, TERM_SIDE)
            line[y] = rows[y][x];
        results_of_terms(type, line, results);
        UNROLL (y, SQUARE_SIDE)
            store_ints(to + (y * line_pixels + x) * STRIP_COLUMNS,
                       type == TERM_FLOAT ? results[y]
                                          : without_filter_factors(results[y]) + start);
    }
}

static void transform_sums(const square_results *r)
{
    for (size_t square = 0; square < r->squares; square++) {
        for (size_t v = 0; v < r->vectors; v++) {
            const ints *sums = (const ints *)r->sums + square * SQUARE_VECTORS + v;
            const ints start = load_ints(r->start + v * LANES);
            int32_t *to = r->to + square * SQUARE_SIDE * STRIP_COLUMNS + v * LANES;
            if (FAST_INT16 && r->integers)
                transform_vector(TERM_INT32, sums, start, r->line_pixels, to);
            else
                transform_vector(TERM_FLOAT, sums, start, r->line_pixels, to);
        }
    }
}

static const winograd_kernels winograd = {
    .has_integers = FAST_INT16,
    .tile_rows = SQUARE_TILE_ROWS,
    .filter_bytes = TERMS * FILTER_TERM_VECTORS * sizeof(ints),
    .transform_input = transform_square,
    .transform_weights = transform_weights,
    .multiply = multiply_slab,
    .transform_sums = transform_sums,
};

#endif
