/* Linear's epilogue: dequantize, bias, activation, residual and requantize, applied to a tile's
 * sums while they are in the L1 cache. */
#ifndef QRT_CPU_EPILOGUE_H
#define QRT_CPU_EPILOGUE_H

#include "kernels/generic/rows.h"

/* Dequantizes `count` vectors of sums and adds the bias. */
INLINE void dequantize_sums(const epilogue *e, const int32_t *sums, size_t row, size_t column,
                            size_t count, floats *v)
{
    if (!e->offsets) {
        UNROLL (g, count)
            v[g] = mul_add(load(sums + g * LANES),
                           e->scales ? load(e->scales + column + g * LANES) : splat(1),
                           load(e->bias + column + g * LANES));
        return;
    }
    UNROLL (g, count)
        v[g] = to_floats(load_ints(sums + g * LANES) - load_ints(e->offsets + column + g * LANES));
    if (e->row_scales) {
        float row_scale;
        memcpy(&row_scale, e->row_scales + row * e->row_scale_stride, sizeof row_scale);
        UNROLL (g, count)
            v[g] *= row_scale;
    }
    UNROLL (g, count)
        v[g] =
            mul_add(v[g], load(e->scales + column + g * LANES), load(e->bias + column + g * LANES));
}

INLINE void finish_group(const epilogue *e, unary_op activation, const int32_t *sums, size_t row,
                         size_t column)
{
    const size_t index = row * e->sink.width + column;
    const quantizer *q = &e->sink.quantizer;
    floats v[GROUP];
    dequantize_sums(e, sums, row, column, GROUP, v);
    FOR_GROUP (g)
        v[g] = apply_unary(activation, v[g]);
    if (e->residual) {
        FOR_GROUP (g)
            v[g] += load(e->residual + index + g * LANES);
    }
    if (e->sink.values) {
        FOR_GROUP (g)
            store(e->sink.values + index + g * LANES, v[g]);
    }
    if (e->sink.quantized) {
        FOR_GROUP (g)
            v[g] *= load(q->multipliers + column + g * LANES);
        store_quantized_group(e->sink.quantized + row * q->stride + column * QUANTIZED_BYTES, v,
                              q->zero_point);
    }
}

INLINE void finish_strip(const epilogue *shared, unary_op activation, const int32_t *sums,
                         size_t row, size_t rows, size_t column)
{
    const epilogue e = *shared; /* a copy, which the stores cannot alias */
    for (size_t r = 0; r < rows; r++)
        for (size_t i = 0; i < STRIP_COLUMNS; i += GROUP_LANES)
            finish_group(&e, activation, sums + r * STRIP_COLUMNS + i, row + r, column + i);
}

/* The epilogue for one row of a layer's last strip, when that has fewer than STRIP_COLUMNS. */
static void finish_tail(const epilogue *e, const int32_t *sums, size_t row, size_t column)
{
    FOR_VECTORS(e->sink.width - column, {
        floats v;
        dequantize_sums(e, sums + i, row, column + i, 1, &v);
        v = apply_unary(e->activation, v);
        if (e->residual)
            v += load_some(e->residual + row * e->sink.width + column + i, n);
        emit(&e->sink, row, column + i, n, v);
    });
}

INLINE void prefetch_row(const epilogue *e, size_t row, size_t column)
{
    if (e->residual)
        prefetch(e->residual + row * e->sink.width + column, STRIP_COLUMNS * sizeof(float), false);
    prefetch_sink(&e->sink, row, column, STRIP_COLUMNS);
}

static void prefetch_epilogue(const epilogue *e, size_t row, size_t rows, size_t column)
{
    if (e->sink.width - column < STRIP_COLUMNS)
        return;
    for (size_t r = row; r < row + rows; r++)
        prefetch_row(e, r, column);
}

static void finish(const epilogue *e, const void *sums, size_t row, size_t rows, size_t column)
{
    if (e->sink.width - column < STRIP_COLUMNS)
        for (size_t r = 0; r < rows; r++)
            finish_tail(e, (const int32_t *)sums + r * STRIP_COLUMNS, row + r, column);
    else if (e->activation == UNARY_NONE)
        finish_strip(e, UNARY_NONE, sums, row, rows, column);
    else if (e->activation == UNARY_RELU)
        finish_strip(e, UNARY_RELU, sums, row, rows, column);
    else if (e->activation == UNARY_GELU)
        finish_strip(e, UNARY_GELU, sums, row, rows, column);
    else if (e->activation == UNARY_GELU_ROUGH)
        finish_strip(e, UNARY_GELU_ROUGH, sums, row, rows, column);
    else
        finish_strip(e, e->activation, sums, row, rows, column);
}

static void correct_sums(int32_t *sums, size_t rows, const int32_t *row_terms,
                         const int32_t *column_terms)
{
    for (size_t r = 0; r < rows; r++, sums += STRIP_COLUMNS)
        for (size_t i = 0; i < STRIP_COLUMNS; i += LANES)
            store_ints(sums + i, load_ints(sums + i) - load_ints(column_terms + i) * row_terms[r]);
}

/* Summing bytes also works for values stored as int16, because their high bytes are zero. */
static int32_t sum_quantized(const uint8_t *quantized, size_t count)
{
    int32_t sum = 0;
    for (size_t i = 0; i < count * QUANTIZED_BYTES; i++)
        sum += quantized[i];
    return sum;
}

#endif
