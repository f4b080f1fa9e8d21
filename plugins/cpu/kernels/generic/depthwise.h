/* INT8 depthwise convolution. See depthwise_line in windows.h for stacks and slots. */
#ifndef QRT_CPU_DEPTHWISE_H
#define QRT_CPU_DEPTHWISE_H

#include "kernels/windows.h"

_Static_assert(QUANTIZED_SLACK / QUANTIZED_BYTES >= LANES,
               "load_quantized may read a whole vector at any element");

enum {
    STACK_HEIGHT = STEP_BYTES / QUANTIZED_BYTES,
    STACK_WEIGHT_BYTES = sizeof(ints) / QUANTIZED_BYTES
};

/* The common 3 x 3 window needs no slots: its weights and sums stay in registers. */
enum { SMALL_SIDE = 3, SMALL_STACKS = (SMALL_SIDE + STACK_HEIGHT - 1) / STACK_HEIGHT };

enum { MIDDLE_SLIDE = 5, WIDEST_SLIDE = 7 };

/* The input rows of one stack, starting at some channel. A row in the padding has pitch 0. */
typedef struct stack_source {
    const char *rows[STACK_HEIGHT];
    size_t pitches[STACK_HEIGHT];
    size_t height, width;
    int32_t zero_points; /* one lane filled with the input's zero point */
} stack_source;

INLINE stack_source source_of_stack(const depthwise_line *t, size_t column, size_t first_row,
                                    size_t height)
{
    stack_source s = {.height = height, .width = t->input_width};
    UNROLL (r, height) {
        const char *row = t->rows[first_row + r];
        s.rows[r] = row ? row + column * QUANTIZED_BYTES : t->padding;
        s.pitches[r] = row ? t->pixel_bytes : 0;
    }
    memcpy(&s.zero_points, t->padding, sizeof s.zero_points);
    return s;
}

INLINE void load_stacks(const stack_source *s, size_t x, size_t vectors, ints *to)
{
    if (__builtin_expect(x >= s->width, 0)) {
        UNROLL (v, vectors)
            to[v] = s->zero_points + (ints){0};
        return;
    }
    const char *from[STACK_HEIGHT];
    UNROLL (r, STACK_HEIGHT)
        from[r] = r < s->height ? s->rows[r] + x * s->pitches[r] : NULL;
#ifdef HAS_STACK_GROUPS
    /* load_stack_group gives what the loop below would for GROUP vectors, with fewer instructions.
     */
    _Static_assert(QUANTIZED_SLACK / QUANTIZED_BYTES >= GROUP_LANES, "it reads whole groups");
    if (vectors > 1 && s->height > 1) {
        ints group[GROUP];
        load_stack_group(from, s->height, group);
        UNROLL (v, vectors)
            to[v] = group[v];
        return;
    }
#endif
    UNROLL (v, vectors) {
        bits stack = {0};
        UNROLL (r, STACK_HEIGHT)
            if (r < s->height)
                stack |= (bits)load_quantized(from[r] + v * LANES * QUANTIZED_BYTES)
                         << r * 8 * QUANTIZED_BYTES;
        to[v] = (ints)stack;
    }
}

/* ---- Any window ---- */

/* Fills one stack of every slot. */
INLINE void fill_stacks(const depthwise_line *t, stack_source s, size_t vectors, ints *to)
{
    const size_t slots = t->slots, slot_vectors = t->stacks * vectors, left = t->left;
    const size_t *columns = t->slot_columns;
    for (size_t slot = 0; slot < slots; slot++, to += slot_vectors)
        load_stacks(&s, left + columns[slot], vectors, to);
}

INLINE void multiply_stacks(const depthwise_line *t, size_t column, size_t vectors)
{
    const size_t pixels = vectors > 2 ? 2 : GROUP, count = t->pixels;
    const size_t steps = t->taps_across * t->stacks, pitch = t->pixel_slots * t->stacks * vectors;
    const size_t passes = t->passes;
    const char *panel = t->strip + column / LANES * passes * steps * STACK_WEIGHT_BYTES;
    const int32_t *start = t->start + column;
    const ints *stacks = t->scratch;
    int32_t *to = t->sums + column;
    for (size_t pixel = 0; pixel < count; pixel += pixels, stacks += pixels * pitch) {
        ints sums[GROUP][PANEL_VECTORS];
        UNROLL (p, pixels)
            UNROLL (v, vectors)
                sums[p][v] = load_ints(start + v * LANES);
        const char *b = panel;
        for (size_t left = passes * steps, step = 0; left; left--) {
            UNROLL (v, vectors) {
                const ints weights = load_weights(b + v * STACK_WEIGHT_BYTES);
                UNROLL (p, pixels)
                    sums[p][v] = add_lane_products(sums[p][v],
                                                   stacks[p * pitch + step * vectors + v], weights);
            }
            b += vectors * STACK_WEIGHT_BYTES;
            step = step + 1 == steps ? 0 : step + 1;
        }
        UNROLL (p, pixels)
            UNROLL (v, vectors)
                store_ints(to + (pixel + p) * STRIP_COLUMNS + v * LANES, sums[p][v]);
    }
}

/* multiply_stacks for a stride of 1 and a constant number of `taps` across. The weights of a stack
 * stay in registers, and each slot is loaded once for all the pixels that read it. */
INLINE void slide_over_stacks(const depthwise_line *t, size_t column, size_t vectors, size_t taps)
{
    const size_t stacks = t->stacks, pitch = stacks * vectors, count = t->pixels;
    const char *panel = t->strip + column / LANES * taps * stacks * STACK_WEIGHT_BYTES;
    for (size_t v = 0; v < vectors; v++) {
        const ints start = load_ints(t->start + column + v * LANES);
        int32_t *to = t->sums + column + v * LANES;
        for (size_t pixel = 0; pixel < count; pixel += DEPTHWISE_PIXELS) {
            ints sums[DEPTHWISE_PIXELS], weights[WIDEST_SLIDE];
            UNROLL (p, DEPTHWISE_PIXELS)
                sums[p] = start;
            for (size_t at = v; at < pitch; at += vectors) {
                const ints *slot = (const ints *)t->scratch + pixel * pitch + at;
                UNROLL (tap, taps)
                    weights[tap] = load_weights(panel + (tap * pitch + at) * STACK_WEIGHT_BYTES);
                UNROLL (x, DEPTHWISE_PIXELS + taps - 1) {
                    UNROLL (p, DEPTHWISE_PIXELS)
                        if (x >= p && x - p < taps)
                            sums[p] = add_lane_products(sums[p], *slot, weights[x - p]);
                    slot += pitch;
                }
            }
            UNROLL (p, DEPTHWISE_PIXELS)
                store_ints(to + (pixel + p) * STRIP_COLUMNS, sums[p]);
        }
    }
}

/* Returns false if the window is not one that slide_over_stacks is specialized for. */
__attribute__((noinline)) static bool slide_common_window(const depthwise_line *t, size_t column,
                                                          size_t vectors)
{
    if (t->pixel_slots != 1 || t->passes != 1)
        return false;
    if (t->taps_across == SMALL_SIDE)
        slide_over_stacks(t, column, vectors, SMALL_SIDE);
    else if (t->taps_across == MIDDLE_SLIDE)
        slide_over_stacks(t, column, vectors, MIDDLE_SLIDE);
    else if (t->taps_across == WIDEST_SLIDE)
        slide_over_stacks(t, column, vectors, WIDEST_SLIDE);
    else
        return false;
    return true;
}

/* ---- Three by three ---- */

typedef struct small_window {
    stack_source sources[SMALL_STACKS];
    ints weights[SMALL_SIDE][SMALL_STACKS][PANEL_VECTORS];
} small_window;

/* Adds input column `x` to the sums of the output pixels that read it as tap `first`, `first +
 * stride` and so on. `sums` is indexed by horizontal tap. */
INLINE void add_column(const small_window *w, size_t x, size_t first, size_t stride, size_t vectors,
                       ints sums[SMALL_SIDE][PANEL_VECTORS])
{
    UNROLL (stack, SMALL_STACKS) {
        ints quantized[PANEL_VECTORS];
        load_stacks(&w->sources[stack], x, vectors, quantized);
        UNROLL (tap, SMALL_SIDE) {
            UNROLL (v, vectors)
                if (tap % stride == first)
                    sums[tap][v] =
                        add_lane_products(sums[tap][v], quantized[v], w->weights[tap][stack][v]);
        }
    }
}

/* Advances each pixel's sums to its next tap, and starts the sums of a new pixel. */
INLINE void slide_sums(const int32_t *start, size_t vectors, ints sums[SMALL_SIDE][PANEL_VECTORS])
{
    UNROLL (v, vectors) {
        sums[2][v] = sums[1][v];
        sums[1][v] = sums[0][v];
        sums[0][v] = load_ints(start + v * LANES);
    }
}

INLINE void multiply_small(const depthwise_line *t, size_t column, size_t stride, size_t vectors)
{
    const char *b = t->strip + column / LANES * SMALL_SIDE * SMALL_STACKS * STACK_WEIGHT_BYTES;
    small_window w;
    UNROLL (stack, SMALL_STACKS) {
        const size_t row = stack * STACK_HEIGHT;
        w.sources[stack] = source_of_stack(t, column, row, smaller(SMALL_SIDE - row, STACK_HEIGHT));
        UNROLL (tap, SMALL_SIDE)
            UNROLL (v, vectors)
                w.weights[tap][stack][v] = load_weights(
                    b + ((tap * SMALL_STACKS + stack) * vectors + v) * STACK_WEIGHT_BYTES);
    }
    const int32_t *start = t->start + column;
    int32_t *to = t->sums + column;
    ints sums[SMALL_SIDE][PANEL_VECTORS] = {0};
    size_t x = t->left;
    UNROLL (early, SMALL_SIDE - stride) {
        slide_sums(start, vectors, sums);
        add_column(&w, x++, 0, stride, vectors, sums);
    }
    for (size_t pixels = t->pixels; pixels; pixels--, to += STRIP_COLUMNS) {
        UNROLL (i, stride) {
            slide_sums(start, vectors, sums);
            add_column(&w, x++, stride - 1 - i, stride, vectors, sums);
        }
        UNROLL (v, vectors)
            store_ints(to + v * LANES, sums[SMALL_SIDE - 1][v]);
    }
}

INLINE void multiply_line_panel(const depthwise_line *t, size_t column, size_t vectors)
{
    const bool small = t->taps_down == SMALL_SIDE && t->taps_across == SMALL_SIDE && t->passes == 1;
    if (small && t->pixel_slots < SMALL_SIDE) {
        if (t->pixel_slots == 1)
            multiply_small(t, column, 1, vectors);
        else
            multiply_small(t, column, 2, vectors);
        return;
    }
    for (size_t stack = 0; stack < t->stacks; stack++) {
        const size_t row = stack * STACK_HEIGHT, height = smaller(t->taps_down - row, STACK_HEIGHT);
        UNROLL (r, STACK_HEIGHT)
            if (height == r + 1)
                fill_stacks(t, source_of_stack(t, column, row, r + 1), vectors,
                            (ints *)t->scratch + stack * vectors);
    }
    if (!slide_common_window(t, column, vectors))
        multiply_stacks(t, column, vectors);
}

static void multiply_line(const depthwise_line *t)
{
    for (size_t column = 0; column < t->columns; column += PANEL_VECTORS * LANES) {
        const size_t vectors = smaller(divide_up(t->columns - column, LANES), PANEL_VECTORS);
        UNROLL (v, PANEL_VECTORS)
            if (vectors == v + 1)
                multiply_line_panel(t, column, v + 1);
    }
}

#endif
