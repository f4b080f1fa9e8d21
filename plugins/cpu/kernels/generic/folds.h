/* Kernels that combine the elements of each row, or of each column, of a matrix. Those for columns
 * sweep a few rows at a time, so they read memory in long runs whatever the stride is. */
#ifndef QRT_CPU_FOLDS_H
#define QRT_CPU_FOLDS_H

#include "kernels/generic/emit.h"
#include "kernels/generic/transcendental.h"
#include "kernels/tensors.h"

/* Sums are taken by blocks, which limits their rounding error. */
enum { SWEPT_ROWS = 16, ROW_BLOCK = 32 * LANES };

/* ---- Reductions ---- */

INLINE floats fold_start(fold_op op)
{
    return splat(op == FOLD_MAX ? -INFINITY : op == FOLD_MIN ? INFINITY : op == FOLD_PRODUCT);
}

INLINE floats join_totals(fold_op op, floats a, floats b)
{
    if (op == FOLD_MAX || op == FOLD_MIN)
        return op == FOLD_MAX ? greater_or_nan(a, b) : lesser_or_nan(a, b);
    return op == FOLD_PRODUCT ? a * b : a + b;
}

INLINE floats fold_in(fold_op op, floats total, floats x)
{
    return op == FOLD_SQUARES ? mul_add(x, x, total) : join_totals(op, total, x);
}

INLINE float join_lanes(fold_op op, floats v)
{
    if (op == FOLD_SUM || op == FOLD_SQUARES)
        return sum_of_lanes(v);
    if (op == FOLD_PRODUCT) {
        for (size_t i = 1; i < LANES; i++)
            v[0] *= v[i];
        return v[0];
    }
    const float nan_or_zero = sum_of_lanes(choose(v <= INFINITY, splat(0), v));
    return (op == FOLD_MAX ? max_of_lanes(v) : -max_of_lanes(-v)) - nan_or_zero;
}

INLINE void fold_each_row(fold_op op, matrix m, float *totals)
{
    for (size_t row = 0; row < m.rows; row++) {
        const float *x = m.x + row * m.stride;
        floats total = fold_start(op);
        for (size_t done = 0; done < m.columns; done += ROW_BLOCK) {
            floats block = fold_start(op);
            FOR_VECTORS(smaller(m.columns - done, ROW_BLOCK),
                        block = fold_in(op, block, load_first(x + done + i, n, fold_start(op))));
            total = join_totals(op, total, block);
        }
        totals[row] = join_totals(op, splat(totals[row]), splat(join_lanes(op, total)))[0];
    }
}

INLINE void fold_each_column(fold_op op, matrix m, float *totals)
{
    for (size_t done = 0; done < m.rows; done += SWEPT_ROWS) {
        const float *x = m.x + done * m.stride;
        const size_t rows = smaller(m.rows - done, SWEPT_ROWS);
        FOR_VECTORS(m.columns, {
            floats block = fold_start(op);
            for (size_t row = 0; row < rows; row++)
                block = fold_in(op, block, load_some(x + row * m.stride + i, n));
            store_first(totals + i, n, join_totals(op, load_some(totals + i, n), block));
        });
    }
}

/* Calls `function` with a constant in place of `op`. */
#define SPECIALIZE_FOLD(function, op, ...)                                                         \
    ((op) == FOLD_SUM       ? function(FOLD_SUM, __VA_ARGS__)                                      \
     : (op) == FOLD_SQUARES ? function(FOLD_SQUARES, __VA_ARGS__)                                  \
     : (op) == FOLD_MAX     ? function(FOLD_MAX, __VA_ARGS__)                                      \
     : (op) == FOLD_MIN     ? function(FOLD_MIN, __VA_ARGS__)                                      \
                            : function(FOLD_PRODUCT, __VA_ARGS__))

static void fold_rows(fold_op op, matrix m, float *totals)
{
    SPECIALIZE_FOLD(fold_each_row, op, m, totals);
}

static void fold_columns(fold_op op, matrix m, float *totals)
{
    SPECIALIZE_FOLD(fold_each_column, op, m, totals);
}

/* ---- Softmax ---- */

/* Sums e^(x - max) down each column, and stores the terms in y unless that is NULL. */
INLINE void exponentiate_columns(matrix m, const floats *maxima, floats *sums, float *y)
{
    for (size_t done = 0; done < m.rows; done += SWEPT_ROWS) {
        const size_t end = smaller(done + SWEPT_ROWS, m.rows);
        FOR_VECTORS(m.columns, {
            const floats max = maxima[i / LANES];
            floats block = splat(0);
            for (size_t row = done, at = row * m.stride + i; row < end; row++, at += m.stride) {
                const floats e = exp_negative(load_some(m.x + at, n) - max, LEAST_NORMAL_POWER);
                if (y)
                    store_first(y + at, n, e);
                block += e;
            }
            sums[i / LANES] += block;
        });
    }
}

static void softmax_columns(matrix m, bool logarithm, float *y)
{
    floats maxima[MOST_COLUMNS / LANES], sums[MOST_COLUMNS / LANES];
    const size_t vectors = divide_up(m.columns, LANES);
    for (size_t v = 0; v < vectors; v++) {
        maxima[v] = splat(-INFINITY);
        sums[v] = splat(0);
    }
    for (size_t row = 0; row < m.rows; row++)
        FOR_VECTORS(m.columns, maxima[i / LANES] = maximum(load_some(m.x + row * m.stride + i, n),
                                                           maxima[i / LANES]));
    exponentiate_columns(m, maxima, sums, logarithm ? NULL : y);
    for (size_t v = 0; v < vectors; v++)
        sums[v] = logarithm ? natural_log(sums[v]) : 1 / sums[v];
    for (size_t row = 0; row < m.rows; row++) {
        const float *from = (logarithm ? m.x : y) + row * m.stride;
        FOR_VECTORS(m.columns, {
            const floats v = load_some(from + i, n), sum = sums[i / LANES];
            store_first(y + row * m.stride + i, n,
                        logarithm ? v - maxima[i / LANES] - sum : v * sum);
        });
    }
}

/* ---- ArgMax and ArgMin ---- */

/* Finds the greatest element, and then looks for it in the one block that is known to hold it. */
static size_t best_in_row(preference p, const float *x, size_t count)
{
    enum { BLOCK = 8 * LANES };
    const float sign = p.least ? -1 : 1;
    float best = x[0] * sign;
    size_t start = 0;
    for (size_t done = 0; done < count; done += BLOCK) {
        floats maxima = splat(-INFINITY);
        FOR_VECTORS(smaller(count - done, BLOCK),
                    maxima = maximum(load_first(x + done + i, n, splat(NAN)) * sign, maxima));
        const float greatest = max_of_lanes(maxima);
        if (greatest > best || (p.last && greatest == best)) {
            best = greatest;
            start = done;
        }
    }
    if (isnan(best))
        return 0;
    size_t at = p.last ? smaller(start + BLOCK, count) - 1 : start;
    while (x[at] * sign != best)
        at = p.last ? at - 1 : at + 1;
    return at;
}

static void best_in_rows(preference p, matrix m, int64_t *indices)
{
    for (size_t row = 0; row < m.rows; row++)
        indices[row] = (int64_t)best_in_row(p, m.x + row * m.stride, m.columns);
}

static void best_in_columns(preference p, matrix m, int64_t *indices)
{
    const float sign = p.least ? -1 : 1;
    floats best[MOST_COLUMNS / LANES];
    int32_t found[MOST_COLUMNS] = {0};
    FOR_VECTORS(m.columns, best[i / LANES] = load_some(m.x + i, n) * sign);
    for (size_t row = 1; row < m.rows; row++) {
        const floats here = (floats)((ints){0} + (int32_t)row);
        FOR_VECTORS(m.columns, {
            const floats v = load_some(m.x + row * m.stride + i, n) * sign, old = best[i / LANES];
            const ints better = p.last ? v >= old : v > old;
            best[i / LANES] = choose(better, v, old);
            store(found + i, choose(better, here, load(found + i)));
        });
    }
    for (size_t i = 0; i < m.columns; i++)
        indices[i] = found[i];
}

/* ---- Means and variances ----
 * A block is read twice while it is in the L1 cache, for its mean and then for its squares, and is
 * merged with the earlier blocks. So a large mean costs the variance no digits. */

static void row_moments(const float *x, size_t count, float *mean, float *squares)
{
    double centre = 0, total = 0;
    for (size_t done = 0; done < count; done += ROW_BLOCK) {
        const size_t length = smaller(count - done, ROW_BLOCK);
        floats sums = splat(0), spread = splat(0);
        FOR_VECTORS(length, sums += load_some(x + done + i, n));
        const floats own = splat(sum_of_lanes(sums) / (float)length);
        FOR_VECTORS(length, {
            const floats d = load_first(x + done + i, n, own) - own;
            spread = mul_add(d, d, spread);
        });
        const double gap = own[0] - centre, share = (double)length / (double)(done + length);
        centre += gap * share;
        total += sum_of_lanes(spread) + gap * gap * share * (double)done;
    }
    *mean = (float)centre;
    *squares = (float)total;
}

INLINE void merge_rows(matrix m, size_t rows, size_t done, float *means, float *squares)
{
    const float share = (float)rows / (float)(done + rows), inverse = 1 / (float)rows;
    const float *x = m.x + done * m.stride;
    FOR_VECTORS(m.columns, {
        floats own = splat(0), spread = splat(0);
        for (size_t row = 0; row < rows; row++)
            own += load_some(x + row * m.stride + i, n);
        own *= inverse;
        for (size_t row = 0; row < rows; row++) {
            const floats d = load_some(x + row * m.stride + i, n) - own;
            spread = mul_add(d, d, spread);
        }
        const floats centre = load_some(means + i, n), gap = own - centre;
        spread = mul_add(gap * (share * (float)done), gap, spread);
        store_first(means + i, n, mul_add(gap, splat(share), centre));
        store_first(squares + i, n, load_some(squares + i, n) + spread);
    });
}

static void column_moments(matrix m, float *means, float *squares)
{
    enum { ROWS = 8 }; /* with any stride, this many fit one set of the L1 cache */
    memset(means, 0, m.columns * sizeof *means);
    memset(squares, 0, m.columns * sizeof *squares);
    size_t done = 0;
    for (; done + ROWS <= m.rows; done += ROWS)
        merge_rows(m, ROWS, done, means, squares);
    if (done < m.rows)
        merge_rows(m, m.rows - done, done, means, squares);
}

#endif
