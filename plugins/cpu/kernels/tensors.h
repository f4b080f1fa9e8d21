/* The FP32 kernels for ops along any axis of a tensor, and for products of two computed tensors. */
#ifndef QRT_CPU_TENSORS_H
#define QRT_CPU_TENSORS_H

#include "kernels/kernels.h"

/* The most columns that softmax_columns and best_in_columns take. */
enum { MOST_COLUMNS = 256 };

/* Part of a row-major matrix. The stride, from row to row, is in elements. */
typedef struct matrix {
    const float *x;
    size_t rows, columns, stride;
} matrix;

/* A way to combine numbers. Trailing zeros change no bit of a sum, and a NaN is always kept. */
typedef enum fold_op { FOLD_SUM, FOLD_SQUARES, FOLD_MAX, FOLD_MIN, FOLD_PRODUCT } fold_op;

/* Which element ArgMax or ArgMin picks. A NaN is picked only if it comes first. */
typedef struct preference {
    bool least, last;
} preference;

typedef enum ternary_op {
    TERNARY_SELECT, /* a != 0 ? b : c */
    TERNARY_MUL_ADD /* a * b + c */
} ternary_op;

/* One result of an interpolation: a weighted sum of `count` consecutive inputs. */
typedef struct taps {
    size_t first, count; /* `count` is at least 1 */
    const float *weights;
} taps;

enum { MOST_BLENDED = 4 };

typedef struct tensor_kernels {
    /* A stride is 1, or 0 to repeat one element. y may be an input. */
    void (*ternary)(ternary_op op, const float *const x[3], const size_t strides[3], size_t count,
                    float *y);

    /* These combine each row, or each column, with its element of `totals`. */
    void (*fold_rows)(fold_op op, matrix m, float *totals);
    void (*fold_columns)(fold_op op, matrix m, float *totals);

    /* y has the matrix's stride, and may be the matrix itself. */
    void (*softmax_columns)(matrix m, bool logarithm, float *y);

    /* These need at least one element to choose from, and fewer than 2^31. */
    void (*best_in_rows)(preference p, matrix m, int64_t *indices);
    void (*best_in_columns)(preference p, matrix m, int64_t *indices);

    /* The mean of at least one number, and the sum of the squared differences from that mean. */
    void (*row_moments)(const float *x, size_t count, float *mean, float *squares);
    void (*column_moments)(matrix m, float *means, float *squares);

    /* Row i of y is the sum that points[i] describes of the rows of x. Rows have `columns`
     * elements, and are dense in y. */
    void (*interpolate)(const float *x, size_t stride, size_t columns, const taps *points,
                        size_t count, float *y);
    /* y = the weighted sum of 1 to MOST_BLENDED lines, plus y if `resume` is set. */
    void (*blend)(const float *const *lines, const float *weights, size_t line_count, bool resume,
                  size_t count, float *y);

    /* y = a b, plus y if `resume` is set. Each sum is taken in the order of the depth. */
    void (*multiply)(matrix a, matrix b, bool resume, float *y, size_t y_stride);
    /* y = a v, for a vector v. */
    void (*multiply_vector)(matrix a, const float *v, float *y);
} tensor_kernels;

extern const tensor_kernels tensors_portable, tensors_avx2, tensors_avx_vnni, tensors_avx512,
    tensors_avx512_vnni, tensors_neon_dot;

#endif
