/* Whether the first axis of a graph's inputs is a batch: whether each index along it gives the same
 * results alone as among others. The answer is no wherever the graph does not show it. */
#ifndef QRT_PASSES_INDEPENDENCE_H
#define QRT_PASSES_INDEPENDENCE_H

#include "core/graph/graph.h"

typedef struct independence {
    /* NULL if samples may be stacked along the first axis of every input. Otherwise it says why
     * not, as a clause: `node "/ReduceSum" (ReduceSum) combines its rows`. */
    const char *obstacle;
    /* The outputs of a batch have a row for each sample along their first axis. */
    bool batches;
} independence;

/* `g` is optimized. If an input fixes its first axis at 1, a stack can only be fed a sample at a
 * time, and there is no obstacle. The rounding of DynamicQuantizeLinear, whose scale comes from the
 * whole batch, is no obstacle either. */
independence graph_independence(arena *a, const graph *g);

#endif
