#include "weights.h"

#include "kernels/arguments.h"

qrt_status matrix_read(weight_matrix *w, size_t bytes, void **copy, qrt_error *error)
{
    *copy = host->alloc(bytes);
    return *copy ? host->read(&w->elements, bytes, *copy, error) : out_of_memory(error);
}

static int8_t signed_byte(const weight_matrix *w, size_t index)
{
    if (w->type == QRT_U8)
        return (int8_t)(((const uint8_t *)w->elements)[index] + INT8_MIN);
    return ((const int8_t *)w->elements)[index];
}

static float float_at(const weight_matrix *w, size_t index)
{
    float number = 0;
    memcpy(&number, (const char *)w->elements + index * sizeof number, sizeof number);
    return number;
}

size_t tap_quads(const weight_matrix *w)
{
    return divide_up(w->depth, QUAD_WORDS * w->word_elements);
}

size_t column_quads(const weight_matrix *w)
{
    return round_up(w->taps * tap_quads(w), TILE_QUADS);
}

static size_t column_bytes(const weight_matrix *w)
{
    return column_quads(w) * QUAD_WORDS * w->word_elements *
           (w->type == QRT_F32 ? sizeof(float) : 1);
}

static size_t padded_columns(const weight_matrix *w)
{
    return w->groups * round_up(w->columns, TILE_COLUMNS);
}

size_t panel_bytes(const weight_matrix *w)
{
    return padded_columns(w) * (column_bytes(w) + sizeof(int32_t));
}

/* Packs `count` columns, starting at `first`, which is counted across all groups. */
static void pack_panel(const weight_matrix *w, size_t first, size_t count, void *panel,
                       int32_t *sums)
{
    const size_t depth_stride = w->transposed ? w->taps : w->columns;
    const size_t column_stride = w->transposed ? w->depth * w->taps : 1;
    for (size_t tap = 0; tap < w->taps; tap++) {
        for (size_t k = 0; k < w->depth; k++) {
            const size_t place = tap * tap_quads(w) * QUAD_WORDS * w->word_elements + k;
            const size_t from = first * column_stride + k * depth_stride + tap;
            if (w->type == QRT_F32) {
                for (size_t n = 0; n < count; n++)
                    ((float *)panel)[place * TILE_COLUMNS + n] =
                        float_at(w, from + n * column_stride);
                continue;
            }
            int8_t *to = (int8_t *)panel + place / WORD_BYTES * TILE_COLUMNS * WORD_BYTES +
                         place % WORD_BYTES;
            for (size_t n = 0; n < count; n++) {
                to[n * WORD_BYTES] = signed_byte(w, from + n * column_stride);
                sums[n] += to[n * WORD_BYTES];
            }
        }
    }
}

void pack_panels(const weight_matrix *w, void *panels)
{
    char *panel = panels;
    int32_t *sums = (int32_t *)panels + padded_columns(w) * column_bytes(w) / sizeof *sums;
    for (size_t group = 0; group < w->groups; group++) {
        for (size_t first = 0; first < w->columns; first += TILE_COLUMNS) {
            pack_panel(w, group * w->columns + first, smaller(TILE_COLUMNS, w->columns - first),
                       panel, sums);
            panel += TILE_COLUMNS * column_bytes(w);
            sums += TILE_COLUMNS;
        }
    }
}

void pack_depthwise(const weight_matrix *w, const qrt_quant *quant, float *floats)
{
    for (size_t channel = 0; channel < w->groups; channel++) {
        for (size_t tap = 0; tap < w->taps; tap++) {
            const size_t from = channel * w->taps + tap;
            floats[tap * w->groups + channel] =
                quant ? (float)(signed_byte(w, from) - signed_zero_point(quant, channel))
                      : float_at(w, from);
        }
    }
}

void untranspose_floats(const weight_matrix *w, void *floats)
{
    /* A strip of columns at a time keeps both sides in the cache. */
    enum { STRIP = 16 };
    float *to = floats;
    for (size_t first = 0; first < w->columns; first += STRIP)
        for (size_t k = 0; k < w->depth; k++)
            for (size_t n = first; n < smaller(first + STRIP, w->columns); n++)
                to[k * w->columns + n] = float_at(w, n * w->depth + k);
}
