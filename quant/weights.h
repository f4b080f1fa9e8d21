/* Reading float weights, and rounding them to INT8: -127 to 127, half to even. */
#ifndef QRT_QUANT_WEIGHTS_H
#define QRT_QUANT_WEIGHTS_H

#include "core/graph/graph.h"

/* Aligned and row-major. For a Linear's weight, a row for each input channel. */
typedef struct matrix {
    size_t rows, columns;
    float *data;
} matrix;

/* Stands for (data[row][column] - zero point) * scale, with a pair for each column, or a scale for
 * each row. */
typedef struct int8_matrix {
    size_t rows, columns;
    int8_t *data;
    float *scales;
    int32_t *zero_points; /* NULL for a table */
} int8_matrix;

/* Copies a float constant of rank 2 into `a`, and drops the source's pages from memory. Fails if
 * it holds NaN or a magnitude over `bound`. */
qrt_status matrix_read(arena *a, qrt_team *team, const value *constant, bool transpose, float bound,
                       matrix *m, qrt_error *error);

typedef struct weight_form {
    bool per_tensor, asymmetric;
} weight_form;

/* Rounds weight[k][n] / pre_scale[k]. There is always a scale and a zero point for each column,
 * even where the form makes them all the same. */
int8_matrix round_weight(arena *a, qrt_team *team, const matrix *weight, const float *pre_scale,
                         weight_form form);

/* Rounds an embedding table, with a scale for each row. */
int8_matrix round_table(arena *a, qrt_team *team, const matrix *table);

#endif
