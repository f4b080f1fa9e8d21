/* An executor runs an execution plan for one stream. It holds memory and plugin instances for the
 * largest extents so far, so a run that is no larger than an earlier one allocates nothing. It also
 * keeps the results of the shape-only steps, for as long as the inputs' shapes stay the same. */
#ifndef QRT_RUNTIME_EXECUTE_EXECUTOR_H
#define QRT_RUNTIME_EXECUTE_EXECUTOR_H

#include "core/runtime/execute/execution_plan.h"
#include "core/runtime/execute/resident.h"
#include "core/runtime/execute/run_state.h"

typedef struct executor executor;

/* The executor is freed with `a`, which must not outlast the plan. `residents` is indexed by
 * resident_number - 1, and may be shared with the executors of other graphs. */
executor *executor_create(arena *a, const execution_plan *p, resident *residents);

/* RESERVE_ONLY binds and allocates for a run, but computes nothing. Later runs that are no larger,
 * and that read the same residents, then bind, allocate and copy no resident. */
typedef enum run_mode { COMPUTE, RESERVE_ONLY } run_mode;

/* Prepares `run` and executes the plan. Every call must bring a team of the same size. Sets
 * `device_failed` if the fault is the device's rather than the request's. Never unwinds. */
qrt_status executor_run(executor *e, run_state *run, run_mode mode, qrt_team *team,
                        bool *device_failed, qrt_error *error);

/* Frees the memory and the instances; the next run binds again. */
void executor_unbind(executor *e);

/* As executor_unbind, but frees nothing: for an executor that was in use at a fork. */
void executor_abandon(executor *e);

#endif
