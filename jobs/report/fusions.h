/* The fusions that were made or narrowly missed, for the reports of `inspect` and `optimize`. */
#ifndef QRT_JOBS_REPORT_FUSIONS_H
#define QRT_JOBS_REPORT_FUSIONS_H

#include "core/base/report.h"
#include "core/graph/graph.h"

/* Sets the keys "fused" and "not_fused". */
void describe_fusions(arena *a, const graph *g, bool with_near_misses, json_t *result);

#endif
