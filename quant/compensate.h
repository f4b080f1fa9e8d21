/* Error-compensated rounding, as in GPTQ (Frantar et al., 2022). Inputs are correlated, so the
 * weights that are rounded later can make up for much of the error of those rounded earlier. */
#ifndef QRT_QUANT_COMPENSATE_H
#define QRT_QUANT_COMPENSATE_H

#include "quant/weights.h"

/* Fills in the integers of `rounded`, whose scales and zero points are set. `how` has a Hessian. */
void round_compensated(arena *scratch, qrt_team *team, const matrix *weight,
                       const weight_rounding *how, const int8_matrix *rounded);

/* Estimates the fraction of round-to-nearest's error that compensation leaves; 1 if `h` is NULL. */
double compensation_leaves(const hessian *h);

#endif
