/* Smoothing a head that is tied to an embedding table, which stays one constant. The table's column
 * k is divided by pre_scale[k]. The head's input is multiplied by it, as any smoothed input is, and
 * so is the result of each lookup, by a Mul after the Embedding. */
#ifndef QRT_QUANT_LINEAR_TIED_H
#define QRT_QUANT_LINEAR_TIED_H

#include "quant/plan.h"
#include "quant/weights.h"

/* Whether the group is one tied head, a norm makes its input, and each
 * lookup of the table can be given a Mul. */
bool can_smooth_table(const linear_group *group);

/* Divides the columns of the table of such a head by a pre-scale, and returns that, in `a`. Returns
 * NULL and changes nothing if there is little to gain. */
const float *smooth_table(arena *a, const node *head, const matrix *table);

/* The vector of the Mul that alone reads an Embedding's result, or NULL. */
const value *factors_after_lookup(const node *embedding);

#endif
