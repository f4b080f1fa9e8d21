/* Checks a request's inputs against the model, and finds the extents that they imply. */
#ifndef QRT_RUNTIME_EXECUTE_INPUTS_H
#define QRT_RUNTIME_EXECUTE_INPUTS_H

#include "core/runtime/execute/frozen.h"

/* Fills all dim_count `extents`; a Pack's token count gets its maximum. `inputs` is in the graph's
 * order, with checked types; a missing input has type 0. */
qrt_status inputs_measure(const frozen_graph *f, const tensor *inputs, int64_t *extents,
                          qrt_error *error);

/* Fails if one of the checks does not hold, or one of the sizes is negative or too large. */
qrt_status check_extents(const frozen_graph *f, const check_list *checks, const dim_id_list *sizes,
                         const int64_t *extents, qrt_error *error);

/* Counts the graph's run-time shape checks that fail at `extents`. */
size_t inputs_failed_checks(const frozen_graph *f, const int64_t *extents);

/* Fails if input `index` has an id outside a table of `rows`; 0 allows any. A negative id counts
 * from the table's end, as in ONNX, unless the graph `reads_tokens`. */
qrt_status input_check_ids(const frozen_graph *f, size_t index, const tensor *given, int64_t rows,
                           qrt_error *error);

/* The position of the first id outside [least, limit), or -1. */
int64_t first_id_outside(const void *ids, qrt_type type, int64_t count, int64_t least,
                         int64_t limit);

#endif
