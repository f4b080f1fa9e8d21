/* The executor's state, for the files that make it up: binding.c owns its memory, executor.c runs
 * the steps, sizing_step.c runs those that compute extents, and control.c runs If and Loop. */
#ifndef QRT_RUNTIME_EXECUTE_EXECUTOR_STATE_H
#define QRT_RUNTIME_EXECUTE_EXECUTOR_STATE_H

#include "core/ops/dynamic/sizing.h"
#include "core/runtime/execute/executor.h"

typedef struct late_storage {
    void *handle;
    size_t capacity;
    tensor layout; /* as last given to a sizing call's `allocate` */
} late_storage;

typedef struct bound_space {
    void *handle;
    qrt_block *blocks;
    late_storage *late; /* by block */
} bound_space;

/* What runs one body of an If or a Loop. */
typedef struct body_runner {
    executor *executor;
    run_state *run;
    /* For a Loop, by output of the body: the previous iteration's carried values, and the rows that
     * have been stacked so far. */
    run_state_output *held;
} body_runner;

typedef struct step_state {
    void *instance;
    bool has_instance;
    int64_t *late_capacity; /* what the instance is bound for, by index in the step's late_dims */
    body_runner *bodies;
    size_t body_count;
} step_state;

struct executor {
    const execution_plan *plan;
    const frozen_graph *frozen;
    bool bound;
    bool device_is_sound; /* the latest run failed for want of the model's file or of memory */
    int64_t *capacity;
    bound_space *spaces;
    step_state *steps;
    resident *residents;
    bool has_shape_only_results;
    int64_t *shape_only_extents; /* the extents after the shape-only steps */
    size_t *profile_rows;        /* by node id: where its row last was */
    void **reached;  /* by value id: a resident's handle in the memory of the step at hand */
    void **host;     /* by value id: where a storage is in the host's memory */
    tensor *tensors; /* these three are scratch for one step */
    qrt_memory *memory;
    qrt_timing *timings;
};

/* ---- binding.c ---- */

/* Binds everything but the late storages and the steps with late extents, unless it fits already.
 */
qrt_status make_room(executor *e, const int64_t *extents, size_t threads, qrt_error *error);

/* Does the same for one step's late storages and instance. */
qrt_status make_room_for_step(executor *e, size_t index, const int64_t *extents, size_t threads,
                              qrt_error *error);

late_storage *late_storage_of(const executor *e, size_t space_index, const value *v);

/* Makes a late storage hold `size` bytes. Its content is lost if it grows. */
qrt_status reserve_late(executor *e, size_t space_index, const value *v, size_t size,
                        qrt_error *error);

/* Fails if a tensor whose size was computed would take over half of the machine's memory. The
 * system would grant the request, and kill the process when it used the pages. */
qrt_status check_affordable(executor *e, const char *name, size_t size, qrt_error *error);

/* ---- executor.c ---- */

/* Runs the plan on a prepared run state. */
qrt_status run_steps(executor *e, run_state *run, qrt_team *team, qrt_error *error);

/* ---- sizing_step.c ---- */

/* A sizing call, with what If and Loop need besides. */
typedef struct sizing_step {
    sizing_call call; /* first, so that a sizing_call * casts to a sizing_step * */
    executor *executor;
    const body_runner *bodies;
    run_state *run;
    qrt_team *team;
} sizing_step;

/* Runs a node that computes extents, on the inputs in `e->tensors`, and enters the extents. */
qrt_status run_sizing_step(executor *e, size_t index, run_state *run, qrt_team *team,
                           qrt_error *error);

/* ---- control.c ---- */

qrt_status run_if(const sizing_step *s);
qrt_status run_loop(const sizing_step *s);

#endif
