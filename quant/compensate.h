/* Error-compensated rounding, for the few columns of a weight whose steps dwarf the others'. */
#ifndef QRT_QUANT_COMPENSATE_H
#define QRT_QUANT_COMPENSATE_H

#include "quant/noise.h"

/* Moves integers of `rounded` to where their errors cancel on the reservoir's rows. The mean error
 * is left to bias correction. */
void compensate_loud_columns(arena *scratch, const statistics *s, const float *pre_scale,
                             const layer_weight *weight, const int8_matrix *rounded);

#endif
