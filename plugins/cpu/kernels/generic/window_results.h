/* From a convolution's sums, or a pool's window, to what the next layer reads. */
#ifndef QRT_CPU_WINDOW_RESULTS_H
#define QRT_CPU_WINDOW_RESULTS_H

#include "kernels/generic/emit.h"
#include "kernels/generic/functions.h"
#include "kernels/windows.h"

/* Up to GROUP vectors that are finished together: along one row, or down one column of vectors. */
typedef struct result_block {
    size_t count;
    bool across;
    size_t row, column;
    size_t lanes; /* in use, in each */
} result_block;

INLINE size_t row_in(result_block b, size_t g)
{
    return b.row + (b.across ? 0 : g);
}

INLINE size_t column_in(result_block b, size_t g)
{
    return b.column + (b.across ? g * LANES : 0);
}

/* The epilogue's choices. In the two forms that nearly every INT8 layer has, they are constants. */
typedef struct result_form {
    bool integers, rounds, adds, coded_residual, curved, raises, lowers, in_steps;
} result_form;

INLINE floats residual_at(const window_epilogue *e, result_form f, result_block b, size_t g)
{
    const char *row = e->residual + row_in(b, g) * e->residual_stride;
    if (!f.coded_residual)
        return load_some((const float *)row + column_in(b, g), b.lanes);
    return mul_add(to_floats(load_codes(row + column_in(b, g) * CODE_BYTES)),
                   splat(e->residual_unit), splat(e->residual_shift));
}

INLINE floats round_within(floats v, float least, float greatest)
{
    return to_floats(round_to_ints(minimum(splat(greatest), maximum(v, splat(least)))));
}

/* Out of line, to keep the copies of the loops small. */
__attribute__((noinline)) static floats activate(unary_op op, float slope, floats v)
{
    return op == UNARY_NONE ? choose(v < 0, v * slope, v) : apply_unary(op, v);
}

INLINE void store_block(const window_epilogue *e, result_form f, result_block b, const floats *v)
{
    const quantizer *q = &e->sink.quantizer;
    if (!f.in_steps) {
        UNROLL (g, b.count)
            emit(&e->sink, row_in(b, g), column_in(b, g), b.lanes, v[g]);
        return;
    }
    uint8_t *codes = e->sink.codes + b.row * q->stride + b.column * CODE_BYTES;
    ints rounded[GROUP];
    UNROLL (g, b.count)
        rounded[g] = round_to_ints(v[g]);
    if (b.across) {
        store_code_group(codes, rounded, q->zero_point);
        return;
    }
    if (b.count == GROUP && b.lanes == LANES) {
        uint8_t packed[GROUP][LANES * CODE_BYTES];
        store_code_group((uint8_t *)packed, rounded, q->zero_point);
        FOR_GROUP (g)
            memcpy(codes + g * q->stride, packed[g], sizeof packed[g]);
        return;
    }
    UNROLL (g, b.count)
        store_codes(codes + g * q->stride, b.lanes, rounded[g] + q->zero_point);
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
    if (f.curved) {
        UNROLL (g, b.count)
            v[g] = activate(e->activation, e->slope, v[g]);
    }
    if (f.raises) {
        UNROLL (g, b.count)
            v[g] = maximum(splat(e->least), v[g]);
    }
    if (f.lowers) {
        UNROLL (g, b.count)
            v[g] = minimum(splat(e->greatest), v[g]);
    }
    store_block(e, f, b, v);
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
                           .coded_residual = e->residual_coded,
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

/* ---- Pools ---- */

/* Keeps a NaN. */
INLINE floats greater_of(floats kept, floats x)
{
    return choose(kept != kept, kept, maximum(kept, x)); /* NOLINT(misc-redundant-expression) */
}

/* One row of a window. Summing by rows keeps codes exact and floats accurate in a large one. */
INLINE void pool_line(const pool_window *p, bool coded, bool sums, const char *from, result_block b,
                      floats *v)
{
    ints whole[GROUP];
    UNROLL (g, b.count) {
        whole[g] = (ints){0};
        v[g] = splat(sums ? 0 : -INFINITY);
    }
    for (size_t x = 0; x < p->columns; x++, from += p->column_stride) {
        UNROLL (g, b.count) {
            if (coded) {
                const ints codes = load_codes(from + column_in(b, g) * CODE_BYTES);
                whole[g] = sums ? whole[g] + codes : maximum_ints(whole[g], codes);
            } else {
                const floats element = load_some((const float *)from + column_in(b, g), b.lanes);
                v[g] = sums ? v[g] + element : greater_of(v[g], element);
            }
        }
    }
    UNROLL (g, b.count)
        v[g] = coded ? to_floats(whole[g]) : v[g];
}

INLINE void pool_block(const pool_window *p, bool coded, bool sums, const sink *to, result_block b)
{
    floats total[GROUP], line[GROUP];
    UNROLL (g, b.count)
        total[g] = splat(sums ? 0 : -INFINITY);
    for (size_t y = 0; y < p->rows; y++) {
        pool_line(p, coded, sums, p->first + y * p->row_stride, b, line);
        UNROLL (g, b.count) {
            total[g] = sums    ? total[g] + line[g]
                       : coded ? maximum(total[g], line[g])
                               : greater_of(total[g], line[g]);
        }
    }
    UNROLL (g, b.count)
        emit(to, b.row, column_in(b, g), b.lanes, (total[g] + p->shift) * p->scale);
}

INLINE void pool_columns(const pool_window *p, bool coded, bool sums, size_t column, size_t end,
                         const sink *to, size_t row)
{
    for (; column + GROUP_LANES <= end; column += GROUP_LANES)
        pool_block(p, coded, sums, to, (result_block){GROUP, true, row, column, LANES});
    for (; column < end; column += LANES)
        pool_block(p, coded, sums, to,
                   (result_block){1, true, row, column, smaller(end - column, LANES)});
}

static void pool_window_of(const pool_window *p, size_t column, size_t columns, const sink *to,
                           size_t row)
{
    if (p->coded && p->sums)
        pool_columns(p, true, true, column, column + columns, to, row);
    else if (p->coded)
        pool_columns(p, true, false, column, column + columns, to, row);
    else if (p->sums)
        pool_columns(p, false, true, column, column + columns, to, row);
    else
        pool_columns(p, false, false, column, column + columns, to, row);
}

#endif
