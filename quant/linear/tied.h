/* Smoothing a head that is tied to an embedding table, which stays one constant. The table's column
 * k is divided by pre_scale[k]. The head's input is multiplied by it, as any smoothed input is, and
 * so is the result of each lookup, by a Mul after the Embedding. */
#ifndef QRT_QUANT_LINEAR_TIED_H
#define QRT_QUANT_LINEAR_TIED_H

#include "quant/plan.h"
#include "quant/weights.h"

/* Whether the group is one tied head that reads a norm, and a Mul can follow each table lookup. */
bool can_smooth_table(const linear_group *group);

/* Divides the columns of such a head's table by a pre-scale, and returns the pre-scale, in `a`.
 * Returns NULL and changes nothing if there is little to gain. */
const float *smooth_table(arena *a, const node *head, const matrix *table);

/* The per-channel factors of the Mul that is an Embedding's only consumer, or NULL. */
const value *factors_after_lookup(const node *embedding);

#endif
