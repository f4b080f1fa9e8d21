/* What optimisation fused and what it nearly did, for `inspect` and `optimize`. */
#ifndef QRT_CLI_FUSIONS_H
#define QRT_CLI_FUSIONS_H

#include "cli/print.h"
#include "core/graph/graph.h"

/* Sets the keys "fused" and "not_fused". */
void describe_fusions(arena *a, const graph *g, bool with_near_misses, json_t *result);

void print_fusions(arena *a, const graph *g, bool with_near_misses);

#endif
