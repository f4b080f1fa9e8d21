/* Conv's epilogue. window_epilogue in windows.h lists its stages. */
#ifndef QRT_CPU_WINDOW_EPILOGUE_H
#define QRT_CPU_WINDOW_EPILOGUE_H

#include "kernels/generic/functions.h"
#include "kernels/generic/result_block.h"
#include "kernels/windows.h"

/* The activations that have code of their own. */
typedef enum activation_form {
    ACTIVATES_NOT,
    BY_ROUGH_SILU,
    BY_HARD_SWISH,
    BY_ANY
} activation_form;

/* Which stages run. The combinations that most INT8 layers use get specialized code. */
typedef struct result_form {
    bool integers, sum_qdq, adds, quantized_residual, clamps_min, clamps_max, in_output_units;
    activation_form activation;
} result_form;

/* The scales and biases of a block's columns, which stay in registers for all the rows. */
typedef struct column_terms {
    floats scales[GROUP], bias[GROUP];
} column_terms;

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

INLINE void activate(const window_epilogue *e, activation_form form, floats *v, size_t count)
{
    if (form == BY_ROUGH_SILU) {
        UNROLL (g, count)
            v[g] = silu(v[g], true);
    } else if (form == BY_HARD_SWISH) {
        UNROLL (g, count)
            v[g] = apply_unary(UNARY_HARD_SWISH, v[g]);
    } else if (e->activation == UNARY_SILU) {
        UNROLL (g, count)
            v[g] = silu(v[g], false);
    } else if (e->activation == UNARY_GELU && e->rough) {
        UNROLL (g, count)
            v[g] = gelu(v[g], true);
    } else if (e->activation == UNARY_GELU) {
        UNROLL (g, count)
            v[g] = gelu(v[g], false);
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

INLINE void finish_block(const window_epilogue *e, result_form f, const column_terms *terms,
                         const int32_t *sums, result_block b)
{
    floats v[GROUP];
    UNROLL (g, b.count) {
        const size_t i = g % b.across;
        const int32_t *from = sums + g / b.across * STRIP_COLUMNS + i * LANES;
        v[g] = f.integers ? mul_add(to_floats(load_ints(from)), terms->scales[i], terms->bias[i])
                          : load(from) + terms->bias[i];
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
    if (f.activation)
        activate(e, f.activation, v, b.count);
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

INLINE void prefetch_to_write(const void *base, size_t offset)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie outside every object */
    __builtin_prefetch((const void *)((uintptr_t)base + offset), 1);
}

/* Asks for the cache lines of a later block. Another core may hold them, and stores would wait for
 * them almost one at a time. */
INLINE void prefetch_block(const sink *to, bool in_output_units, result_block b)
{
    if (in_output_units || to->quantized) {
        UNROLL (r, b.count / b.across)
            prefetch_to_write(to->quantized,
                              (b.row + r) * to->quantizer.stride + b.column * QUANTIZED_BYTES);
    }
    if (!in_output_units && to->values) {
        UNROLL (g, b.count)
            prefetch_to_write(to->values,
                              (row_in(b, g) * to->width + column_in(b, g)) * sizeof(float));
    }
}

/* Finishes `rows` rows of the columns of `b`, from its row on. */
INLINE void finish_columns(const window_epilogue *e, result_form f, const int32_t *sums,
                           size_t rows, result_block b)
{
    column_terms terms;
    UNROLL (i, b.across) {
        terms.scales[i] = f.integers ? load(e->scales + column_in(b, i)) : splat(1);
        terms.bias[i] = load(e->bias + column_in(b, i));
    }
    const size_t end = b.row + rows, height = GROUP / b.across;
    for (; b.row + height <= end; b.row += height, sums += height * STRIP_COLUMNS) {
        prefetch_block(&e->sink, f.in_output_units,
                       (result_block){GROUP, b.across, b.row + rows, b.column, b.lanes});
        finish_block(e, f, &terms, sums, b);
    }
    for (b.count = b.across; height > 1 && b.row < end; b.row++, sums += STRIP_COLUMNS)
        finish_block(e, f, &terms, sums, b);
}

INLINE void finish_rows(const window_epilogue *shared, result_form f, const int32_t *sums,
                        size_t row, size_t rows, size_t column, size_t columns)
{
    const window_epilogue e = *shared; /* a copy, which the stores cannot alias */
    size_t i = 0;
    for (; i + GROUP_LANES <= columns; i += GROUP_LANES)
        finish_columns(&e, f, sums + i, rows, (result_block){GROUP, GROUP, row, column + i, LANES});
    if (i + 2 * LANES <= columns) {
        finish_columns(&e, f, sums + i, rows, (result_block){GROUP, 2, row, column + i, LANES});
        i += 2 * LANES;
    }
    if (i + LANES <= columns) {
        finish_columns(&e, f, sums + i, rows, (result_block){GROUP, 1, row, column + i, LANES});
        i += LANES;
    }
    if (i < columns)
        finish_columns(&e, f, sums + i, rows,
                       (result_block){GROUP, 1, row, column + i, columns - i});
}

INLINE result_form form_of(const window_epilogue *e)
{
    result_form f = {.integers = e->scales,
                     .sum_qdq = e->sum_qdq,
                     .adds = e->residual,
                     .quantized_residual = e->residual_is_quantized,
                     .clamps_min = e->clamps_min,
                     .clamps_max = e->clamps_max,
                     .in_output_units = e->in_output_units};
    if (e->activation == UNARY_SILU && e->rough)
        f.activation = BY_ROUGH_SILU;
    else if (e->activation == UNARY_HARD_SWISH)
        f.activation = BY_HARD_SWISH;
    else if (e->activation != UNARY_NONE || e->slope != 1)
        f.activation = BY_ANY;
    return f;
}

/* Each form is a function of its own, so that it has all the registers. */
#define DEFINE_FINISH(name, ...)                                                                   \
    __attribute__((noinline)) static void name(const window_epilogue *e, const int32_t *sums,      \
                                               size_t row, size_t rows, size_t column,             \
                                               size_t columns)                                     \
    {                                                                                              \
        finish_rows(e, __VA_ARGS__, sums, row, rows, column, columns);                             \
    }

DEFINE_FINISH(finish_in_units, (result_form){true, .clamps_max = true, .in_output_units = true})
DEFINE_FINISH(finish_adding,
              (result_form){true, true, true, true, .clamps_max = true, .in_output_units = true})
DEFINE_FINISH(finish_clamping,
              (result_form){true, .clamps_min = e->clamps_min, .clamps_max = e->clamps_max})
DEFINE_FINISH(finish_silu, (result_form){true, .activation = BY_ROUGH_SILU})
DEFINE_FINISH(finish_hard_swish, (result_form){true, .activation = BY_HARD_SWISH})
DEFINE_FINISH(finish_any, form_of(e))

static void finish_windows(const window_epilogue *e, const int32_t *sums, size_t row, size_t rows,
                           size_t column, size_t columns)
{
    const result_form f = form_of(e);
    const bool usual = f.in_output_units && !f.activation && !f.clamps_min && f.sum_qdq == f.adds;
    const bool simple = f.integers && !f.in_output_units && !f.sum_qdq && !f.adds;
    const bool unclamped = simple && !f.clamps_min && !f.clamps_max;
    if (usual)
        (f.adds ? finish_adding : finish_in_units)(e, sums, row, rows, column, columns);
    else if (simple && !f.activation)
        finish_clamping(e, sums, row, rows, column, columns);
    else if (unclamped && f.activation == BY_ROUGH_SILU)
        finish_silu(e, sums, row, rows, column, columns);
    else if (unclamped && f.activation == BY_HARD_SWISH)
        finish_hard_swish(e, sums, row, rows, column, columns);
    else
        finish_any(e, sums, row, rows, column, columns);
}

#endif
