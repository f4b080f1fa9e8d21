#include "weights.h"

#include "kernels/arguments.h"

size_t padded_words(size_t depth)
{
    return round_up(divide_up(depth, WORD_BYTES), TILE_WORDS);
}

size_t panel_bytes(const weight_matrix *w)
{
    return round_up(w->columns, TILE_COLUMNS) * (padded_words(w->depth) + 1) * WORD_BYTES;
}

void pack_panels(const weight_matrix *w, void *panels)
{
    const int8_t *elements = w->elements;
    const size_t depth_stride = w->transposed ? 1 : w->columns;
    const size_t column_stride = w->transposed ? w->depth : 1;
    const size_t words = padded_words(w->depth);
    int32_t *column_sums = (int32_t *)panels + round_up(w->columns, TILE_COLUMNS) * words;

    for (size_t first = 0; first < w->columns; first += TILE_COLUMNS) {
        int8_t *panel = (int8_t *)panels + first * words * WORD_BYTES;
        const size_t columns = smaller(TILE_COLUMNS, w->columns - first);
        for (size_t k = 0; k < w->depth; k++) {
            int8_t *to = panel + k / WORD_BYTES * TILE_COLUMNS * WORD_BYTES + k % WORD_BYTES;
            for (size_t n = 0; n < columns; n++) {
                const int8_t weight = elements[k * depth_stride + (first + n) * column_stride];
                to[n * WORD_BYTES] = weight;
                column_sums[first + n] += weight;
            }
        }
    }
}

void untranspose_floats(const weight_matrix *w, void *floats)
{
    /* A strip of columns at a time keeps both sides in the cache. */
    enum { STRIP = 16 };
    const char *from = w->elements;
    float *to = floats;
    for (size_t first = 0; first < w->columns; first += STRIP)
        for (size_t k = 0; k < w->depth; k++)
            for (size_t n = first; n < smaller(first + STRIP, w->columns); n++)
                memcpy(&to[k * w->columns + n], from + (n * w->depth + k) * sizeof *to, sizeof *to);
}
