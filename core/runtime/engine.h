/* Runs a model's graphs on one device at a time, and turns to another when that one fails.
 *
 * A candidate is a device that the engine may use. It is opened and compiled when first wanted.
 * Whoever holds a stream may use the current candidate, since unloading needs all the streams. */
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

/* What a candidate keeps for one stream. */
typedef struct lane {
    executor *executors[MAX_GRAPHS];
    resident *residents;
    size_t resident_count;
} lane;

typedef struct candidate {
    const char *name;     /* as it was asked for */
    bool spare;           /* not asked for: used only when the others have failed */
    pthread_mutex_t lock; /* held to compile; the fields below are set under it */
    arena *arena;         /* a root of its own, since any thread may compile */
    const device *device;
    arena *compiled; /* holds the plans and the lanes; NULL while there are none */
    const execution_plan *plans[MAX_GRAPHS];
    lane *lanes; /* by stream */
    atomic_bool failed;
} candidate;

typedef struct engine {
    engine_graphs graphs;
    stream_set *streams;
    const device *sole_device;            /* see session_options */
    bool quiet;                           /* likewise */
    bool automatic;                       /* may change device */
    bool open_ended;                      /* plain AUTO: any device may become a candidate */
    candidate candidates[MAX_CANDIDATES]; /* in order of preference */
    atomic_size_t candidate_count;
    _Atomic(candidate *) current;
    atomic_uint_fast64_t
        slow_nanoseconds; /* in the reference kernels, over the runs that they slowed */
} engine;

/* Reads the choice of device, and compiles for the one that can answer soonest. */
qrt_status engine_create(arena *a, const engine_graphs *graphs, const session_options *options,
                         engine **created, qrt_error *error);

/* A stream on a candidate, held for some runs that belong together. */
typedef struct stream_lease {
    engine *engine;
    candidate *candidate;
    stream *stream;
    bool device_failed;
} stream_lease;

typedef qrt_status (*lease_work)(void *context, stream_lease *lease, qrt_error *error);

/* Does `work` on a free stream, whose residents start with no content. If the device fails, AUTO
 * does it again from the start on another. Thread-safe; `work` may unwind, but this never does. */
qrt_status engine_perform(engine *e, lease_work work, void *context, qrt_error *error);

/* As executor_run, for one of the engine's graphs. */
qrt_status lease_run(stream_lease *lease, size_t graph_index, run_state *run, run_mode mode,
                     qrt_error *error);

/* Performs one run of the first graph. */
qrt_status engine_run(engine *e, run_state *run, qrt_error *error);

/* For one thread at a time. `name` is borrowed. Returns NULL when the list is full. */
candidate *engine_add_candidate(engine *e, const char *name);

/* Opens and compiles unless that is done already, on the calling thread and `team`. A failure
 * marks the candidate. Thread-safe, and never unwinds. */
qrt_status candidate_compile(const engine *e, candidate *c, qrt_team *team, qrt_error *error);

/* Frees what a candidate has compiled; it may be compiled again. Hold all the streams. */
void candidate_unload(candidate *c);

/* In a forked child; see forks.c. Only the current candidate stays compiled. */
void engine_after_fork(engine *e);

#endif
