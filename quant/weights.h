/* Reading float weights, and rounding them to integers of up to 8 bits. */
#ifndef QRT_QUANT_WEIGHTS_H
#define QRT_QUANT_WEIGHTS_H

#include "core/graph/graph.h"
#include "quant/calibrate/hessian.h"

/* Aligned and row-major. For a Linear's weight, a row for each input channel. */
typedef struct matrix {
    size_t rows, columns;
    float *data;
} matrix;

/* Represents (data[row][column] - zero point) * scale. A weight has a scale and a zero point for
 * each column; a table has a scale for each row. */
typedef struct int8_matrix {
    size_t rows, columns;
    int8_t *data;
    float *scales;
    int32_t *zero_points; /* NULL for a table */
} int8_matrix;

/* Copies a float constant into `a`, flattening all axes after the first. Fails on NaN, or on a
 * magnitude over `bound`. */
qrt_status matrix_read(arena *a, qrt_team *team, const value *constant, bool transpose, float bound,
                       matrix *m, qrt_error *error);

typedef struct weight_form {
    int bits; /* 2 to 8 */
    bool per_tensor, asymmetric;
} weight_form;

/* The integers range from -limit to limit: 127 for 8 bits. */
static inline int32_t weight_limit(weight_form form)
{
    return (1 << (form.bits - 1)) - 1;
}

typedef struct weight_rounding {
    weight_form form;
    /* The columns form this many equal groups, and each group reads different inputs. */
    size_t groups;
    const float *pre_scale;    /* of those inputs: a factor for each row, for each group in turn */
    const float *least_scales; /* by column, or NULL */
    const hessian *hessian;    /* of the inputs, before the pre-scale; NULL to round to nearest */
    bool mean_is_corrected;    /* bias correction removes the mean error, so rounding need not */
} weight_rounding;

/* Divides `weight` by the pre-scale, in place, and quantizes it. The result always has a scale and
 * a zero point for each column, even where the form makes them all equal. */
int8_matrix round_weight(arena *a, qrt_team *team, const matrix *weight,
                         const weight_rounding *how);

/* Quantizes an embedding table, with a scale for each row. */
int8_matrix round_table(arena *a, qrt_team *team, const matrix *table);

/* compensate.c: error-compensated rounding, as in GPTQ (Frantar et al., 2022). Inputs are
 * correlated, so the weights that are rounded later can make up for much of the error of those
 * rounded earlier. */

/* Fills in the integers of `rounded`, whose scales and zero points are set. `how` has a Hessian. */
void round_compensated(arena *scratch, qrt_team *team, const matrix *weight,
                       const weight_rounding *how, const int8_matrix *rounded);

/* Estimates the fraction of round-to-nearest's error that compensation leaves; 1 if `h` is NULL. */
double compensation_leaves(const hessian *h);

#endif
