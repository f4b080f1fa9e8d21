/* Defines an instruction set's tensor_kernels. Include its isa.h and a vector.h first. */
#ifndef QRT_CPU_TENSOR_SET_H
#define QRT_CPU_TENSOR_SET_H

#include "kernels/generic/folds.h"
#include "kernels/generic/weighted_sums.h"

static void ternary(ternary_op op, const float *const x[3], const size_t strides[3], size_t count,
                    float *y)
{
    float spare[3][LANES];
    const size_t p = strides[0], q = strides[1], r = strides[2];
    const float *a = whole_vector(x[0], p, spare[0]), *b = whole_vector(x[1], q, spare[1]);
    const float *c = whole_vector(x[2], r, spare[2]);
    FOR_VECTORS(count, {
        const floats u = load_some(a + i * p, n), v = load_some(b + i * q, n);
        const floats w = load_some(c + i * r, n);
        store_first(y + i, n, op == TERNARY_SELECT ? choose(u != 0, v, w) : mul_add(u, v, w));
    });
}

const tensor_kernels TENSORS = {
    .ternary = ternary,
    .fold_rows = fold_rows,
    .fold_columns = fold_columns,
    .softmax_columns = softmax_columns,
    .best_in_rows = best_in_rows,
    .best_in_columns = best_in_columns,
    .row_moments = row_moments,
    .column_moments = column_moments,
    .interpolate = interpolate,
    .blend = blend_lines,
    .multiply = multiply_matrices,
    .multiply_vector = multiply_vector,
};

#endif
