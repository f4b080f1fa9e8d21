/* A depthwise convolution of codes, as depthwise_line describes it. */
#ifndef QRT_CPU_DEPTHWISE_H
#define QRT_CPU_DEPTHWISE_H

#include "kernels/windows.h"

enum { STACK_HEIGHT = STEP_BYTES / CODE_BYTES, STACK_WEIGHT_BYTES = sizeof(ints) / CODE_BYTES };

/* Fills one stack of every slot, from `height` rows of the input that start at `first_row`. */
INLINE void fill_stacks(const depthwise_line *t, size_t offset, size_t first_row, size_t height,
                        size_t vectors, ints *to)
{
    const char *rows[STACK_HEIGHT];
    size_t pitches[STACK_HEIGHT];
    UNROLL (r, height) {
        const char *row = t->rows[first_row + r];
        rows[r] = row ? row + offset : t->padding;
        pitches[r] = row ? t->pixel_bytes : 0;
    }
    const size_t slots = t->slots, slot_vectors = t->stacks * vectors, width = t->input_width;
    const size_t *columns = t->slot_columns, left = t->left;
    int32_t zero_points;
    memcpy(&zero_points, t->padding, sizeof zero_points);
    const ints outside = zero_points + (ints){0};
    for (size_t slot = 0; slot < slots; slot++, to += slot_vectors) {
        const size_t x = left + columns[slot];
        if (x >= width) {
            UNROLL (v, vectors)
                to[v] = outside;
            continue;
        }
        UNROLL (v, vectors) {
            bits stack = {0};
            UNROLL (r, height)
                stack |= (bits)load_codes(rows[r] + x * pitches[r] + v * LANES * CODE_BYTES)
                         << r * 8 * CODE_BYTES;
            to[v] = (ints)stack;
        }
    }
}

INLINE void multiply_stacks(const depthwise_line *t, size_t column, size_t vectors)
{
    const size_t pixels = vectors > 2 ? 2 : DEPTHWISE_PIXELS, count = t->pixels;
    const size_t steps = t->taps_across * t->stacks, pitch = t->pixel_slots * t->stacks * vectors;
    const size_t passes = t->passes;
    const char *panel = t->strip + column / LANES * passes * steps * STACK_WEIGHT_BYTES;
    const int32_t *start = t->start + column;
    const ints *stacks = t->scratch;
    int32_t *to = t->sums + column;
    for (size_t pixel = 0; pixel < count; pixel += pixels, stacks += pixels * pitch) {
        ints sums[DEPTHWISE_PIXELS][PANEL_VECTORS];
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

INLINE void multiply_line_panel(const depthwise_line *t, size_t column, size_t vectors)
{
    for (size_t stack = 0; stack < t->stacks; stack++) {
        const size_t row = stack * STACK_HEIGHT, height = smaller(t->taps_down - row, STACK_HEIGHT);
        UNROLL (r, STACK_HEIGHT)
            if (height == r + 1)
                fill_stacks(t, column * CODE_BYTES, row, r + 1, vectors,
                            (ints *)t->scratch + stack * vectors);
    }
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
