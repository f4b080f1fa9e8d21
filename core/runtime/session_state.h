/* The session's fields, shared by session.c, request.c, variants.c and forks.c.
 *
 * `lock` guards the fields after it and every request's state. This struct lasts until the session
 * is closed and its last request is released. The model and the engine are freed on closing. */
#ifndef QRT_RUNTIME_SESSION_STATE_H
#define QRT_RUNTIME_SESSION_STATE_H

#include "core/runtime/auto_selection.h"
#include "core/runtime/generate/stepper.h"
#include "core/runtime/session.h"
#include "core/runtime/variants.h"

#include <sys/queue.h>

struct qrt_session {
    arena *arena;   /* this struct and the descriptions */
    arena *working; /* a child of `arena`, with the model and the engine */
    LIST(qrt_tensor) inputs, outputs;
    size_t required_inputs; /* the first of `inputs`; the others have defaults */
    bool *takes_any_rank;   /* by input */
    variant_set *variants;  /* NULL if the model cannot be read again */
    engine *engine;
    stepper *stepper; /* NULL unless the session generates */
    auto_selection *auto_selection;
    size_t stream_count, queue_limit;
    size_t profile_rows;       /* 0 for no profile */
    atomic_bool has_cancelled; /* set by a cancel, cleared when the queue is reordered */
    noise_source noise;        /* what each run starts from */
    atomic_uint_fast64_t runs;
    watcher loop_watcher;
    TAILQ_ENTRY(qrt_session) in_process;

    pthread_mutex_t lock;
    pthread_cond_t has_work, request_ended;
    size_t references; /* one for each request, and one more until the session closes */
    bool closing;
    size_t running; /* requests that are using the engine, or are about to */
    TAILQ_HEAD(, qrt_request) requests, queue;
    size_t queued;          /* also counts those that join the queue when their callback returns */
    pthread_t *dispatchers; /* one for each stream, started by the first qrt_request_start */
    size_t dispatcher_count;
};

/* Specializes an optimized graph for running as the options ask, and freezes it. */
qrt_status session_specialize(graph *g, const session_options *options, const frozen_graph **frozen,
                              qrt_error *error);

/* Drops a reference. Call without the lock. */
void session_unreference(qrt_session *session);

/* Ends the queued requests, waits for the running ones, and stops the dispatchers. */
void requests_shut_down(qrt_session *session);

/* Registers a fully built session, so that it stays usable in any child that is forked later. */
void session_watch_forks(qrt_session *session);

/* In a forked child: ends the requests that were in flight, without their callbacks. */
void requests_after_fork(qrt_session *session);

#endif
