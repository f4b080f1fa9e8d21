/* Writes finished schemes and tables into the graph that they were made from, or a clone of it. */
#ifndef QRT_QUANT_LINEAR_ANNOTATE_H
#define QRT_QUANT_LINEAR_ANNOTATE_H

#include "core/base/map.h"
#include "quant/linear/scheme.h"

typedef struct annotator {
    arena *scratch;
    graph *graph;
    node **nodes;  /* by id */
    map constants; /* the data of an int8_constant -> its value, so that what was shared stays so */
} annotator;

annotator annotator_create(arena *scratch, graph *g);

/* `layer` is a node of the annotator's graph in these two. */
void annotate_constant(annotator *an, node *layer, int slot, const int8_constant *constant);
void annotate_bias(annotator *an, node *layer, const float *numbers);

/* Adds a Mul of the node's result by a factor for each channel, which nothing reads yet. */
value *annotate_unsmoothing(annotator *an, const node *n, const float *factors);

void annotate_scheme(annotator *an, const scheme *s);

/* `tables` are by the ids of the float ones. A smoothed one adds a Mul after the node. */
void annotate_embedding(annotator *an, const node *embedding, const int8_constant *const *tables);

#endif
