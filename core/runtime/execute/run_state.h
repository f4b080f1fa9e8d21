/* A run state holds one run's inputs, outputs and extents. It belongs to no device. */
#ifndef QRT_RUNTIME_EXECUTE_RUN_STATE_H
#define QRT_RUNTIME_EXECUTE_RUN_STATE_H

#include "core/ops/op.h"
#include "core/runtime/execute/frozen.h"
#include "core/runtime/session_options.h"

#include <stdatomic.h>

typedef struct profile_row {
    const char *node, *op, *device, *precision, *kernel;
    double seconds;
} profile_row;

typedef struct run_state_output {
    tensor tensor;
    size_t capacity; /* in bytes; it only grows */
} run_state_output;

typedef struct run_state {
    /* The run of the main graph, which may be this one. A body's run uses its noise, its flag for
     * cancelling, its watchers, its profile and its slow_seconds. */
    struct run_state *root;
    tensor *inputs; /* in the graph's order, with borrowed data; a resident has none here */
    run_state_output *outputs;
    size_t output_count;
    int64_t *extents;
    size_t input_capacity, extent_capacity, profile_capacity;
    bool shapes_misfit; /* the latest run failed because its shapes broke the graph's checks */
    noise_source noise;
    body_watcher body_watcher;
    watcher loop_watcher;
    double next_report; /* when `loop_watcher` is next due, in system_seconds; 0 before any loop */
    atomic_bool cancelled;
    profile_row *profile; /* NULL, or room for every node */
    size_t profile_count;
    double seconds, slow_seconds; /* the latest run's total time, and that in slow_ops */
} run_state;

/* The run state lives in `a` and may outlast the graph. `profile_rows` is 0 for no profile. */
run_state *run_state_create(arena *a, const frozen_graph *f, size_t profile_rows);

/* Lets the run state serve `f` too, which has as many outputs. It may lose its inputs. */
void run_state_make_room(arena *a, run_state *run, const frozen_graph *f, size_t profile_rows);

/* Creates a run state with copies of `original`'s inputs. */
run_state *run_state_copy(arena *a, const frozen_graph *f, const run_state *original);

/* Gives an output the type and shape of `layout`, and room for them. Never unwinds. */
qrt_status run_state_output_fit(run_state_output *output, const tensor *layout, const char *name,
                                qrt_error *error);

/* Checks the inputs, computes the extents, and fits the outputs that are not late. Never unwinds.
 */
qrt_status run_state_prepare(run_state *run, const frozen_graph *f, qrt_error *error);

/* A value as a tensor at these extents. */
tensor tensor_at(const value *v, const int64_t *extents, void *data);

#endif
