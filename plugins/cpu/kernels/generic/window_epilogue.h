/* Conv's epilogue. window_epilogue in windows.h lists its stages. */
#ifndef QRT_CPU_WINDOW_EPILOGUE_H
#define QRT_CPU_WINDOW_EPILOGUE_H

#include "kernels/generic/functions.h"
#include "kernels/generic/result_block.h"
#include "kernels/windows.h"

/* Which stages run. The two combinations that most INT8 layers use get specialized code. */
typedef struct result_form {
    bool integers, sum_qdq, adds, quantized_residual, activates, clamps_min, clamps_max,
        in_output_units;
} result_form;

INLINE floats residual_at(const window_epilogue *e, result_form f, result_block b, size_t g)
{
    const char *row = e->residual + row_in(b, g) * e->residual_stride;
    if (!f.quantized_residual)
        return load_some((const float *)row + column_in(b, g), b.lanes);
    return mul_add(to_floats(load_quantized(row + column_in(b, g) * QUANTIZED_BYTES)),
                   splat(e->residual_scale), splat(e->residual_shift));
}

INLINE floats round_within(floats v, float least, float greatest)
{
    return to_floats(round_to_ints(minimum(splat(greatest), maximum(v, splat(least)))));
}

/* The rarer activations, out of line to keep the specialized loops small. */
__attribute__((noinline)) static void activate_rare(unary_op op, floats *v, size_t count)
{
    for (size_t g = 0; g < count; g++)
        v[g] = apply_unary(op, v[g]);
}

INLINE void activate(const window_epilogue *e, floats *v, size_t count)
{
    if (e->activation == UNARY_SILU) {
        UNROLL (g, count)
            v[g] = apply_unary(UNARY_SILU, v[g]);
    } else if (e->activation == UNARY_HARD_SWISH) {
        UNROLL (g, count)
            v[g] = apply_unary(UNARY_HARD_SWISH, v[g]);
    } else if (e->activation == UNARY_GELU) {
        UNROLL (g, count)
            v[g] = apply_unary(UNARY_GELU, v[g]);
    } else if (e->activation == UNARY_NONE) {
        UNROLL (g, count)
            v[g] = choose(v[g] < 0, v[g] * e->slope, v[g]);
    } else {
        floats stored[GROUP]; /* so that `v` can stay in registers */
        UNROLL (g, count)
            stored[g] = v[g];
        activate_rare(e->activation, stored, count);
        UNROLL (g, count)
            v[g] = stored[g];
    }
}

INLINE void finish_block(const window_epilogue *e, result_form f, const int32_t *sums,
                         result_block b)
{
    floats v[GROUP];
    UNROLL (g, b.count) {
        const int32_t *from = sums + g * (b.across ? LANES : STRIP_COLUMNS);
        const floats bias = load(e->bias + column_in(b, g));
        v[g] = f.integers
                   ? mul_add(to_floats(load_ints(from)), load(e->scales + column_in(b, g)), bias)
                   : load(from) + bias;
    }
    if (f.sum_qdq) {
        UNROLL (g, b.count)
            v[g] = round_within(v[g], e->qdq_min, e->qdq_max);
    }
    if (f.adds) {
        UNROLL (g, b.count)
            v[g] = mul_add(v[g], splat(e->qdq_scale), residual_at(e, f, b, g));
    } else if (f.sum_qdq) {
        UNROLL (g, b.count)
            v[g] *= e->qdq_scale;
    }
    if (f.activates)
        activate(e, v, b.count);
    if (f.clamps_min) {
        UNROLL (g, b.count)
            v[g] = maximum(splat(e->least), v[g]);
    }
    if (f.clamps_max) {
        UNROLL (g, b.count)
            v[g] = minimum(splat(e->greatest), v[g]);
    }
    store_block(&e->sink, f.in_output_units, b, v);
}

INLINE void finish_rows(const window_epilogue *shared, result_form f, const int32_t *sums,
                        size_t row, size_t rows, size_t column, size_t columns)
{
    const window_epilogue e = *shared; /* a copy, which the stores cannot alias */
    size_t i = 0;
    for (; i + GROUP_LANES <= columns; i += GROUP_LANES)
        for (size_t r = 0; r < rows; r++)
            finish_block(&e, f, sums + r * STRIP_COLUMNS + i,
                         (result_block){GROUP, true, row + r, column + i, LANES});
    for (; i < columns; i += LANES) {
        const size_t lanes = smaller(columns - i, LANES);
        size_t r = 0;
        for (; r + GROUP <= rows; r += GROUP)
            finish_block(&e, f, sums + r * STRIP_COLUMNS + i,
                         (result_block){GROUP, false, row + r, column + i, lanes});
        for (; r < rows; r++)
            finish_block(&e, f, sums + r * STRIP_COLUMNS + i,
                         (result_block){1, false, row + r, column + i, lanes});
    }
}

static void finish_windows(const window_epilogue *e, const int32_t *sums, size_t row, size_t rows,
                           size_t column, size_t columns)
{
    const result_form plain = {.integers = true, .clamps_max = true, .in_output_units = true};
    const result_form adding = {
        true, true, true, true, .clamps_max = true, .in_output_units = true};
    const result_form f = {.integers = e->scales,
                           .sum_qdq = e->sum_qdq,
                           .adds = e->residual,
                           .quantized_residual = e->residual_is_quantized,
                           .activates = e->activation != UNARY_NONE || e->slope != 1,
                           .clamps_min = e->clamps_min,
                           .clamps_max = e->clamps_max,
                           .in_output_units = e->in_output_units};
    const bool usual = f.in_output_units && !f.activates && !f.clamps_min && f.sum_qdq == f.adds;
    if (usual && !f.adds)
        finish_rows(e, plain, sums, row, rows, column, columns);
    else if (usual)
        finish_rows(e, adding, sums, row, rows, column, columns);
    else
        finish_rows(e, f, sums, row, rows, column, columns);
}

#endif
