/* Constraints that ONNX does not have, but that nearly every request meets.
 *
 * ONNX lets two varying extents broadcast if they are equal or if either is 1. Assuming that they
 * are equal makes them one symbol, which the fusions need. An assumption is checked on each request
 * like any other constraint, and is also listed in the table. So when a request fails the checks,
 * the session knows that reading the model with fewer assumptions may help (runtime/variants.h). */
#ifndef QRT_GRAPH_ASSUMPTIONS_H
#define QRT_GRAPH_ASSUMPTIONS_H

#include "core/graph/dim.h"

/* As dim_require_equal and dim_require_at_most, but they also return false, and record nothing, if
 * the table does not allow the assumption. The caller must then handle every case. */
bool dim_assume_equal(const dim *a, const dim *b, const char *where);
bool dim_assume_at_most(assumption_level level, const dim *a, const dim *b, const char *where);

/* False for an assumption about formulas that other constraints have since made true. */
bool assumption_matters(const assumption *made);

/* The highest level among the assumptions that matter. */
assumption_level dims_assumed(const dim_table *table);

#endif
