/* Runs a model's graphs on one device at a time, and fails over to another device under AUTO.
 *
 * A candidate is a device that the engine may use; it is opened and compiled on first use. Whoever
 * holds a stream may use the current candidate, since unloading one needs all the streams. */
#ifndef QRT_RUNTIME_ENGINE_H
#define QRT_RUNTIME_ENGINE_H

#include "core/runtime/execute/executor.h"
#include "core/runtime/streams.h"

enum { MAX_CANDIDATES = 16, MAX_GRAPHS = 2 };

/* Graphs that run on one device and share residents. Most models are one graph. */
typedef struct engine_graphs {
    const frozen_graph *items[MAX_GRAPHS];
    size_t count, resident_count;
} engine_graphs;

/* A candidate's state for one stream. */
typedef struct lane {
    executor *executors[MAX_GRAPHS];
    resident *residents;
    size_t resident_count;
} lane;

typedef struct candidate {
    const char *name;     /* as it was asked for */
    bool spare;           /* not asked for: used only when the others have failed */
    pthread_mutex_t lock; /* held to compile; the fields below are set under it */
    arena *arena;         /* a root arena, since any thread may compile */
    const device *device;
    arena *compiled; /* holds the plans and the lanes; NULL while there are none */
    const execution_plan *plans[MAX_GRAPHS];
    lane *lanes; /* by stream */
    atomic_bool failed;
} candidate;

typedef struct engine {
    engine_graphs graphs;
    stream_set *streams;
    bool borrows_streams;
    const device *sole_device;            /* see session_options */
    bool quiet;                           /* likewise */
    bool automatic;                       /* may change device */
    bool open_ended;                      /* plain AUTO: any device may become a candidate */
    candidate candidates[MAX_CANDIDATES]; /* in order of preference */
    atomic_size_t candidate_count;
    _Atomic(candidate *) current;
    atomic_uint_fast64_t slow_nanoseconds; /* lost in the reference kernels */
} engine;

/* Parses the `device` option, and compiles for the candidate that can answer soonest. */
qrt_status engine_create(arena *a, const engine_graphs *graphs, const session_options *options,
                         engine **created, qrt_error *error);

/* engine_create, for an engine that takes turns with others on `streams`, which outlast it. */
qrt_status engine_create_on(arena *a, stream_set *streams, const engine_graphs *graphs,
                            const session_options *options, engine **created, qrt_error *error);

/* A stream lease: one stream on one candidate, held for a series of related runs. */
typedef struct stream_lease {
    engine *engine;
    candidate *candidate;
    stream *stream;
    bool device_failed;
} stream_lease;

typedef qrt_status (*lease_work)(void *context, stream_lease *lease, qrt_error *error);

/* Leases a stream, with empty residents, and calls `work`. If the device fails, AUTO repeats `work`
 * from the start on another device. Thread-safe. `work` may unwind, but this never does. */
qrt_status engine_perform(engine *e, lease_work work, void *context, qrt_error *error);

/* As executor_run, for one of the engine's graphs. */
qrt_status lease_run(stream_lease *lease, size_t graph_index, run_state *run, run_mode mode,
                     qrt_error *error);

/* Performs one run of the first graph. */
qrt_status engine_run(engine *e, run_state *run, qrt_error *error);

/* Finds or adds a candidate; NULL if the list is full. Borrows `name`. Not thread-safe. */
candidate *engine_add_candidate(engine *e, const char *name);

/* Opens and compiles the candidate, unless that is done already, on the calling thread and `team`.
 * A failure sets its `failed`. Thread-safe, and never unwinds. */
qrt_status candidate_compile(const engine *e, candidate *c, qrt_team *team, qrt_error *error);

/* Frees what a candidate has compiled; it may be compiled again. Hold all the streams. */
void candidate_unload(candidate *c);

/* In a forked child; see forks.c. Only the current candidate stays compiled. Call it first for the
 * engines that borrow their streams. */
void engine_after_fork(engine *e);

#endif
