/* How much an error in each output channel of a Linear matters to what follows. */
#ifndef QRT_QUANT_LINEAR_IMPORTANCE_H
#define QRT_QUANT_LINEAR_IMPORTANCE_H

#include "core/graph/graph.h"

/* Positive factors, with a root mean square near 1. They follow the scale of a LayerNorm that
 * alone reads the output, and are otherwise all 1. */
float *output_importance(arena *a, const node *linear);

#endif
