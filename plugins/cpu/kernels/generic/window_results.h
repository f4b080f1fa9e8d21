/* From a convolution's sums to what the next layer reads. */
#ifndef QRT_CPU_WINDOW_RESULTS_H
#define QRT_CPU_WINDOW_RESULTS_H

#include "kernels/generic/functions.h"
#include "kernels/generic/result_block.h"
#include "kernels/windows.h"

/* The epilogue's choices. In the two forms that nearly every INT8 layer has, they are constants. */
typedef struct result_form {
    bool integers, rounds, adds, quantized_residual, curved, raises, lowers, in_steps;
} result_form;

INLINE floats residual_at(const window_epilogue *e, result_form f, result_block b, size_t g)
{
    const char *row = e->residual + row_in(b, g) * e->residual_stride;
    if (!f.quantized_residual)
        return load_some((const float *)row + column_in(b, g), b.lanes);
    return mul_add(to_floats(load_quantized(row + column_in(b, g) * QUANTIZED_BYTES)),
                   splat(e->residual_unit), splat(e->residual_shift));
}

INLINE floats round_within(floats v, float least, float greatest)
{
    return to_floats(round_to_ints(minimum(splat(greatest), maximum(v, splat(least)))));
}

/* Out of line, to keep the copies of the loops small. */
__attribute__((noinline)) static void activate_seldom(unary_op op, floats *v, size_t count)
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
    } else if (e->activation == UNARY_NONE) {
        UNROLL (g, count)
            v[g] = choose(v[g] < 0, v[g] * e->slope, v[g]);
    } else {
        floats stored[GROUP]; /* so that `v` can stay in registers */
        UNROLL (g, count)
            stored[g] = v[g];
        activate_seldom(e->activation, stored, count);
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
    if (f.rounds) {
        UNROLL (g, b.count)
            v[g] = round_within(v[g], e->round_least, e->round_greatest);
    }
    if (f.adds) {
        UNROLL (g, b.count)
            v[g] = mul_add(v[g], splat(e->round_unit), residual_at(e, f, b, g));
    } else if (f.rounds) {
        UNROLL (g, b.count)
            v[g] *= e->round_unit;
    }
    if (f.curved)
        activate(e, v, b.count);
    if (f.raises) {
        UNROLL (g, b.count)
            v[g] = maximum(splat(e->least), v[g]);
    }
    if (f.lowers) {
        UNROLL (g, b.count)
            v[g] = minimum(splat(e->greatest), v[g]);
    }
    store_block(&e->sink, f.in_steps, b, v);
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
    const result_form plain = {.integers = true, .lowers = true, .in_steps = true};
    const result_form adding = {true, true, true, true, .lowers = true, .in_steps = true};
    const result_form f = {.integers = e->scales,
                           .rounds = e->rounds,
                           .adds = e->residual,
                           .quantized_residual = e->residual_is_quantized,
                           .curved = e->activation != UNARY_NONE || e->slope != 1,
                           .raises = e->raises,
                           .lowers = e->lowers,
                           .in_steps = e->in_steps};
    const bool usual = f.in_steps && !f.curved && !f.raises && f.rounds == f.adds;
    if (usual && !f.adds)
        finish_rows(e, plain, sums, row, rows, column, columns);
    else if (usual)
        finish_rows(e, adding, sums, row, rows, column, columns);
    else
        finish_rows(e, f, sums, row, rows, column, columns);
}

#endif
