/* The image kernels without weights: pooling and resizing. */
#ifndef QRT_CPU_WINDOW_PIXELS_H
#define QRT_CPU_WINDOW_PIXELS_H

#include "kernels/generic/functions.h"
#include "kernels/generic/result_block.h"
#include "kernels/windows.h"

/* ---- Pools ---- */

/* A maximum that propagates NaN. */
INLINE floats greater_of(floats kept, floats x)
{
    return choose(kept != kept, kept, maximum(kept, x)); /* NOLINT(misc-redundant-expression) */
}

/* Pools one row of a window. Summing by rows keeps large windows exact in INT8, accurate in
 * FP32. */
INLINE void pool_line(const pool_window *p, bool is_quantized, bool sums, const char *from,
                      result_block b, floats *v)
{
    ints whole[GROUP];
    UNROLL (g, b.count) {
        whole[g] = (ints){0};
        v[g] = splat(sums ? 0 : -INFINITY);
    }
    for (size_t x = 0; x < p->columns; x++, from += p->column_stride) {
        UNROLL (g, b.count) {
            const char *pixel = from + g / b.across * p->pixel_stride;
            if (is_quantized) {
                const ints quantized = load_quantized(pixel + column_in(b, g) * QUANTIZED_BYTES);
                whole[g] = sums ? whole[g] + quantized : maximum_ints(whole[g], quantized);
            } else {
                const floats element = load_some((const float *)pixel + column_in(b, g), b.lanes);
                v[g] = sums ? v[g] + element : greater_of(v[g], element);
            }
        }
    }
    UNROLL (g, b.count)
        v[g] = is_quantized ? to_floats(whole[g]) : v[g];
}

/* `pixel` counts from the first of `p`. */
INLINE void pool_block(const pool_window *p, bool is_quantized, bool sums, size_t pixel,
                       const sink *to, result_block b)
{
    floats total[GROUP], line[GROUP];
    UNROLL (g, b.count)
        total[g] = splat(sums ? 0 : -INFINITY);
    for (size_t z = 0; z <= p->more_planes; z++) {
        const size_t plane = pixel * p->pixel_stride + z * p->plane_stride;
        for (size_t y = 0; y < p->rows; y++) {
            pool_line(p, is_quantized, sums, p->first + plane + y * p->row_stride, b, line);
            UNROLL (g, b.count) {
                total[g] = sums           ? total[g] + line[g]
                           : is_quantized ? maximum(total[g], line[g])
                                          : greater_of(total[g], line[g]);
            }
        }
    }
    UNROLL (g, b.count)
        total[g] = (total[g] + p->shift) * p->scale;
    store_block(to, false, b, total);
}

INLINE void pool_columns(const pool_window *shared, bool is_quantized, bool sums, size_t column,
                         size_t end, const sink *shared_sink, size_t row)
{
    const pool_window p = *shared; /* copies, which the stores cannot alias */
    const sink to = *shared_sink;
    const size_t pixels = 1 + p.more_pixels, rest = end - (end - column) % GROUP_LANES;
    for (size_t i = 0; i < pixels; i++)
        for (size_t c = column; c < rest; c += GROUP_LANES)
            pool_block(&p, is_quantized, sums, i, &to,
                       (result_block){GROUP, GROUP, row + i, c, LANES});
    for (size_t c = rest; c < end; c += LANES) {
        const size_t lanes = smaller(end - c, LANES);
        size_t i = 0;
        for (; i + GROUP <= pixels; i += GROUP)
            pool_block(&p, is_quantized, sums, i, &to, (result_block){GROUP, 1, row + i, c, lanes});
        for (; i < pixels; i++)
            pool_block(&p, is_quantized, sums, i, &to, (result_block){1, 1, row + i, c, lanes});
    }
}

/* A quantized value, as it is stored. */
#if QUANTIZED_BYTES == 1
typedef uint8_t code;
#else
typedef int16_t code;
#endif

/* The compiler makes one instruction of the innermost loop. */
INLINE void pool_codes(const pool_window *shared, size_t column, size_t count, uint8_t *to,
                       size_t stride)
{
    const pool_window p = *shared;
    for (size_t pixel = 0; pixel <= p.more_pixels; pixel++) {
        code most[sizeof(ints)] = {0}, next[sizeof(ints)];
        const char *first = p.first + pixel * p.pixel_stride + column * sizeof(code);
        for (size_t y = 0; y < p.rows; y++) {
            for (size_t x = 0; x < p.columns; x++) {
                memcpy(next, first + y * p.row_stride + x * p.column_stride, count * sizeof(code));
                for (size_t i = 0; i < count; i++)
                    most[i] = next[i] > most[i] ? next[i] : most[i];
            }
        }
        memcpy(to + pixel * stride + column * sizeof(code), most, count * sizeof(code));
    }
}

/* Takes at least LANES columns. The last block may overlap the one before it. */
static void pool_all_codes(const pool_window *p, size_t column, size_t end, uint8_t *to,
                           size_t stride)
{
    enum { WIDE = sizeof(ints) / sizeof(code) };
    for (; column + WIDE <= end; column += WIDE)
        pool_codes(p, column, WIDE, to, stride);
    for (; column < end; column += LANES)
        pool_codes(p, smaller(column, end - LANES), LANES, to, stride);
}

static void pool_window_of(const pool_window *p, size_t column, size_t columns, const sink *to,
                           size_t row)
{
    if (p->keeps_codes && p->rows && !p->more_planes && columns >= LANES)
        pool_all_codes(p, column, column + columns, to->quantized + row * to->quantizer.stride,
                       to->quantizer.stride);
    else if (p->is_quantized && p->sums)
        pool_columns(p, true, true, column, column + columns, to, row);
    else if (p->is_quantized)
        pool_columns(p, true, false, column, column + columns, to, row);
    else if (p->sums)
        pool_columns(p, false, true, column, column + columns, to, row);
    else
        pool_columns(p, false, false, column, column + columns, to, row);
}

/* ---- Resizing ---- */

INLINE floats blend(floats first, floats second, floats weight)
{
    return mul_add(second, weight, first * (1 - weight));
}

/* Computes the columns of `b` for the whole line, which starts at its row. */
INLINE void resample_columns(const resampling *line, const sink *to, result_block b)
{
    const float *top = line->top + b.column, *bottom = line->bottom + b.column;
    for (size_t x = 0; x < line->pixels; x++, b.row++) {
        const neighbours *n = &line->across[x];
        const size_t left = n->first * to->width, right = n->second * to->width;
        const floats across = splat(n->weight);
        floats v[GROUP];
        UNROLL (g, b.count)
            v[g] = load_some(top + left + g * LANES, b.lanes);
        if (line->weight != 0 || n->weight != 0) {
            UNROLL (g, b.count) {
                const floats upper =
                    blend(v[g], load_some(top + right + g * LANES, b.lanes), across);
                const floats lower = blend(load_some(bottom + left + g * LANES, b.lanes),
                                           load_some(bottom + right + g * LANES, b.lanes), across);
                v[g] = blend(upper, lower, splat(line->weight));
            }
        }
        store_block(to, false, b, v);
    }
}

static void resample_line(const resampling *shared, const sink *shared_sink, size_t row)
{
    const resampling line = *shared; /* copies, which the stores cannot alias */
    const sink to = *shared_sink;
    size_t i = 0;
    for (; i + GROUP_LANES <= to.width; i += GROUP_LANES)
        resample_columns(&line, &to, (result_block){GROUP, GROUP, row, i, LANES});
    for (; i + LANES <= to.width; i += LANES)
        resample_columns(&line, &to, (result_block){1, 1, row, i, LANES});
    if (i < to.width)
        resample_columns(&line, &to, (result_block){1, 1, row, i, to.width - i});
}

#endif
