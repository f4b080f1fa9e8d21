/* The image kernels without weights: pooling, copying channels and resizing. */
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
            if (is_quantized) {
                const ints quantized = load_quantized(from + column_in(b, g) * QUANTIZED_BYTES);
                whole[g] = sums ? whole[g] + quantized : maximum_ints(whole[g], quantized);
            } else {
                const floats element = load_some((const float *)from + column_in(b, g), b.lanes);
                v[g] = sums ? v[g] + element : greater_of(v[g], element);
            }
        }
    }
    UNROLL (g, b.count)
        v[g] = is_quantized ? to_floats(whole[g]) : v[g];
}

INLINE void pool_block(const pool_window *p, bool is_quantized, bool sums, const sink *to,
                       result_block b)
{
    floats total[GROUP], line[GROUP];
    UNROLL (g, b.count)
        total[g] = splat(sums ? 0 : -INFINITY);
    for (size_t y = 0; y < p->rows; y++) {
        pool_line(p, is_quantized, sums, p->first + y * p->row_stride, b, line);
        UNROLL (g, b.count) {
            total[g] = sums           ? total[g] + line[g]
                       : is_quantized ? maximum(total[g], line[g])
                                      : greater_of(total[g], line[g]);
        }
    }
    UNROLL (g, b.count)
        total[g] = (total[g] + p->shift) * p->scale;
    store_block(to, false, b, total);
}

INLINE void pool_columns(const pool_window *p, bool is_quantized, bool sums, size_t column,
                         size_t end, const sink *to, size_t row)
{
    for (; column + GROUP_LANES <= end; column += GROUP_LANES)
        pool_block(p, is_quantized, sums, to, (result_block){GROUP, true, row, column, LANES});
    for (; column < end; column += LANES)
        pool_block(p, is_quantized, sums, to,
                   (result_block){1, true, row, column, smaller(end - column, LANES)});
}

static void pool_window_of(const pool_window *p, size_t column, size_t columns, const sink *to,
                           size_t row)
{
    if (p->is_quantized && p->sums)
        pool_columns(p, true, true, column, column + columns, to, row);
    else if (p->is_quantized)
        pool_columns(p, true, false, column, column + columns, to, row);
    else if (p->sums)
        pool_columns(p, false, true, column, column + columns, to, row);
    else
        pool_columns(p, false, false, column, column + columns, to, row);
}

/* ---- Copying channels ---- */

INLINE void copy_block(const channel_copy *p, const float *x, const sink *to, result_block b)
{
    floats v[GROUP];
    UNROLL (g, b.count)
        v[g] = load_some(x + g * LANES, b.lanes);
    if (p->scales) {
        UNROLL (g, b.count)
            v[g] = mul_add(v[g], load_some(p->scales + column_in(b, g), b.lanes),
                           load(p->shifts + column_in(b, g)));
    }
    UNROLL (g, b.count)
        v[g] = clamp(v[g], p->least, p->greatest);
    store_block(to, false, b, v);
}

static void copy_channels(const channel_copy *shared, const sink *shared_sink, size_t row,
                          size_t column)
{
    const channel_copy p = *shared; /* copies, which the stores cannot alias */
    const sink to = *shared_sink;
    for (size_t r = 0; r < p.rows; r++) {
        const float *x = p.x + r * p.stride;
        size_t i = 0;
        for (; i + GROUP_LANES <= p.columns; i += GROUP_LANES)
            copy_block(&p, x + i, &to, (result_block){GROUP, true, row + r, column + i, LANES});
        for (; i + LANES <= p.columns; i += LANES)
            copy_block(&p, x + i, &to, (result_block){1, true, row + r, column + i, LANES});
        if (i < p.columns)
            copy_block(&p, x + i, &to, (result_block){1, true, row + r, column + i, p.columns - i});
    }
}

/* ---- Resizing ---- */

INLINE floats blend(floats first, floats second, float weight)
{
    return mul_add(second, splat(weight), first * (1 - weight));
}

static void resample_line(const resampling *shared, const sink *shared_sink, size_t row)
{
    const resampling line = *shared;
    const sink to = *shared_sink;
    for (size_t x = 0; x < line.pixels; x++) {
        const neighbours n = line.across[x];
        const bool copies = line.weight == 0 && n.weight == 0;
        for (size_t c = 0; c < to.width; c += LANES) {
            const size_t lanes = smaller(to.width - c, LANES);
            const size_t left = n.first * to.width + c, right = n.second * to.width + c;
            floats v = load_some(line.top + left, lanes);
            if (!copies)
                v = blend(blend(v, load_some(line.top + right, lanes), n.weight),
                          blend(load_some(line.bottom + left, lanes),
                                load_some(line.bottom + right, lanes), n.weight),
                          line.weight);
            emit(&to, row + x, c, lanes, v);
        }
    }
}

#endif
