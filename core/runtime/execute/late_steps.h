/* The part of planning that tells each step about late extents (late.h). */
#ifndef QRT_RUNTIME_EXECUTE_LATE_STEPS_H
#define QRT_RUNTIME_EXECUTE_LATE_STEPS_H

#include "core/runtime/execute/execution_plan.h"

/* Fills in each step's `late_dims`, `decides`, `sizes`, `checks` and `large_tensors`. */
qrt_status plan_late_steps(arena *a, execution_plan *p, qrt_error *error);

#endif
