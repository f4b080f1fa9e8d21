/* Decides whether the first axis of a graph's inputs is a batch axis: whether each sample gives the
 * same results alone as among others. The answer is no unless the graph proves it. */
#ifndef QRT_PASSES_INDEPENDENCE_H
#define QRT_PASSES_INDEPENDENCE_H

#include "core/graph/graph.h"

typedef struct independence {
    /* NULL if samples may be stacked along the first axis of every input. Otherwise it says why
     * not, as a clause: `node "/ReduceSum" (ReduceSum) may combine its rows`. */
    const char *obstacle;
    /* Whether each output has one row for each sample along its first axis. */
    bool batches;
} independence;

/* Analyses the optimised graph `g`. An input whose first axis is fixed at 1 is no obstacle: stacked
 * samples are then fed one at a time. Nor is DynamicQuantizeLinear, although its scale comes from
 * the whole batch. */
independence graph_independence(arena *a, const graph *g);

#endif
