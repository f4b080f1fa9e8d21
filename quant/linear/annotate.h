/* Writes finished schemes and tables into the graph that they were made from, or a clone of it. */
#ifndef QRT_QUANT_LINEAR_ANNOTATE_H
#define QRT_QUANT_LINEAR_ANNOTATE_H

#include "core/base/map.h"
#include "quant/linear/scheme.h"

typedef struct annotator {
    arena *scratch;
    graph *graph;
    node **nodes;  /* by id */
    map constants; /* an int8_constant's data -> its value, so that shared weights stay shared */
} annotator;

annotator annotator_create(arena *scratch, graph *g);

/* Set a weight or the bias of `layer`, which is a node of the annotator's graph. */
void annotate_constant(annotator *an, node *layer, int slot, const int8_constant *constant);
void annotate_bias(annotator *an, node *layer, const float *numbers);

/* Adds a Mul of the node's output by per-channel `factors`. Nothing reads the product yet. */
value *annotate_unsmoothing(annotator *an, const node *n, const float *factors);

void annotate_scheme(annotator *an, const scheme *s);

/* `tables` is indexed by the float table's id. A smoothed table adds a Mul after the Embedding. */
void annotate_embedding(annotator *an, const node *embedding, const int8_constant *const *tables);

#endif
