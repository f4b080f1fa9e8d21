/* Runs a graph on one device at a time, and turns to another when that one fails.
 *
 * A candidate is a device that the engine may use. It is opened and compiled when first wanted.
 * Whoever holds a stream may use the current candidate, since unloading needs all the streams. */
#ifndef QRT_RUNTIME_ENGINE_H
#define QRT_RUNTIME_ENGINE_H

#include "core/runtime/executor.h"
#include "core/runtime/streams.h"

enum { MAX_CANDIDATES = 16 };

typedef struct candidate {
    const char *name;     /* as it was asked for */
    bool spare;           /* not asked for: used only when the others have failed */
    pthread_mutex_t lock; /* held to compile; the fields below are set under it */
    arena *arena;         /* a root of its own, since any thread may compile */
    const device *device;
    arena *compiled; /* holds the plan and the executors; NULL while there are none */
    const plan *plan;
    executor **executors; /* by stream */
    atomic_bool failed;
} candidate;

typedef struct engine {
    const frozen_graph *frozen;
    stream_set *streams;
    const device *only;                   /* see session_options */
    bool automatic;                       /* may change device */
    bool open_ended;                      /* plain AUTO: any device may become a candidate */
    candidate candidates[MAX_CANDIDATES]; /* in order of preference */
    atomic_size_t candidate_count;
    _Atomic(candidate *) current;
    atomic_uint_fast64_t
        slow_nanoseconds; /* in the reference kernels, over the runs that they slowed */
} engine;

/* Reads the choice of device, and compiles for the one that can answer soonest. */
qrt_status engine_create(arena *a, const frozen_graph *f, const session_options *options,
                         engine **created, qrt_error *error);

/* Runs the job on a free stream. Thread-safe, and never unwinds. */
qrt_status engine_run(engine *e, job *j, qrt_error *error);

/* For one thread at a time. `name` is borrowed. Returns NULL when the list is full. */
candidate *engine_add_candidate(engine *e, const char *name);

/* Opens and compiles unless that is done already, on the calling thread and `team`. A failure
 * marks the candidate. Thread-safe, and never unwinds. */
qrt_status candidate_compile(const engine *e, candidate *c, qrt_team *team, qrt_error *error);

/* Frees what a candidate has compiled; it may be compiled again. Hold all the streams. */
void candidate_unload(candidate *c);

#endif
