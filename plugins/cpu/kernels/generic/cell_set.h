/* Defines an instruction set's cell_kernels. Include its isa.h, products.h and vector.h first. */
#ifndef QRT_CPU_CELL_SET_H
#define QRT_CPU_CELL_SET_H

#include "kernels/cells.h"
#include "kernels/generic/cell_gates.h"

/* ---- The product of one or two rows ---- */

/* The most sums in flight. Where panels are narrow they come from several. A wide panel is read
 * alone, since the L2 cache delivers one stream twice as fast as two. */
enum { FEW_ROWS_SUMS = 8, STRIP_VECTORS = STRIP_COLUMNS / LANES };

INLINE void multiply_vectors(tile_kind kind, size_t rows, size_t vectors, const tile *t,
                             size_t column)
{
    const size_t bytes = kind == TILE_BYTES ? sizeof(ints) / QUANTIZED_BYTES : sizeof(floats);
    const size_t panel_bytes = t->steps * PANEL_VECTORS * bytes, a_stride = t->a_stride;
    const char *b = (const char *)t->b + column / LANES * t->steps * bytes;
    ints whole[FEW_ROWS_SUMS] = {0};
    floats real[FEW_ROWS_SUMS] = {0};
    for (const char *a = t->a, *end = a + t->steps * STEP_BYTES; a != end; a += STEP_BYTES) {
        UNROLL (v, vectors) {
            const char *weights = b + v / PANEL_VECTORS * panel_bytes + v % PANEL_VECTORS * bytes;
            UNROLL (r, rows) {
                const size_t i = r * vectors + v;
                int32_t elements;
                memcpy(&elements, a + r * a_stride, sizeof elements);
                const ints x = elements + (ints){0};
                if (kind == TILE_BYTES)
                    whole[i] = add_products(kind, whole[i], x, load_weights(weights));
                else
                    real[i] = add_float_products(real[i], (floats)x, load(weights));
            }
        }
        b += PANEL_VECTORS * bytes;
    }
    UNROLL (i, rows * vectors) {
        int32_t *to =
            (int32_t *)t->sums + i / vectors * t->sums_stride + column + i % vectors * LANES;
        if (kind == TILE_BYTES)
            store_ints(to, whole[i]);
        else
            store(to, real[i]);
    }
}

INLINE void multiply_few_rows(tile_kind kind, size_t rows, const tile *t)
{
    const size_t vectors = smaller(FEW_ROWS_SUMS / rows, STRIP_VECTORS);
    for (size_t column = 0; column < t->columns; column += vectors * LANES)
        multiply_vectors(kind, rows, vectors, t, column);
}

static void multiply_few(tile_kind kind, const tile *t)
{
    if (kind == TILE_BYTES && t->rows == 1)
        multiply_few_rows(TILE_BYTES, 1, t);
    else if (kind == TILE_BYTES)
        multiply_few_rows(TILE_BYTES, FEW_ROWS, t);
    else if (t->rows == 1)
        multiply_few_rows(TILE_FLOATS, 1, t);
    else
        multiply_few_rows(TILE_FLOATS, FEW_ROWS, t);
}

/* ---- Quantizing the state ---- */

INLINE float greatest_size(const float *x, size_t count)
{
    floats greatest = splat(LEAST_RANGE);
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        greatest = maximum(absolute(load(x + i)), greatest);
    if (i < count)
        greatest = maximum(absolute(load_some(x + i, count - i)), greatest);
    return max_of_lanes(greatest);
}

/* Stores whole numbers from -127 to 127, and returns them. NaN becomes -127. */
INLINE floats store_steps(uint8_t *to, floats steps)
{
    const ints rounded = round_to_ints(minimum(maximum(steps, splat(-INT8_MAX)), splat(INT8_MAX)));
    store_integers(to, LANES, rounded + SIGNED_QUANTIZED_OFFSET);
    return to_floats(rounded);
}

static void quantize_state(const cell_phase *p, const float *vector, uint8_t *to, size_t stride,
                           cell_row *row)
{
    const size_t size = p->size;
    const bool has_low_part = p->byte_rows == 2;
    const float greatest = greatest_size(vector, size), factor = INT8_MAX / greatest;
    floats total = splat(0);
    for (size_t i = 0; i < size; i += LANES, to += LANES * QUANTIZED_BYTES) {
        const floats steps = factor * load_some(vector + i, smaller(size - i, LANES));
        const floats high = store_steps(to, steps);
        total += high;
        if (has_low_part)
            total += store_steps(to + stride, (steps - high) * LOW_STEPS) * (1 / LOW_STEPS);
    }
    row->scale = greatest * (1.0F / INT8_MAX);
    row->total = p->shifts ? sum_of_lanes(total) * row->scale : 0;
}

const cell_kernels CELLS = {multiply_few, quantize_state, update_cells};

#endif
