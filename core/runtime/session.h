/* Sessions and requests, as the rest of qrt sees them. qrt.h has the remaining calls. */
#ifndef QRT_RUNTIME_SESSION_H
#define QRT_RUNTIME_SESSION_H

#include "core/runtime/execute/run_state.h"
#include "core/runtime/generate/decoding_step.h"
#include "core/runtime/session_options.h"

/* Reads, optimizes and compiles a model, for qrt_session_close to free. Never unwinds. */
qrt_status session_open(const char *path, const session_options *options, qrt_session **session,
                        qrt_error *error);

/* Compiles a copy of `g`, on which the caller has run graph_optimize. `g` must outlast the session,
 * but may be changed. Destroying `owner`, unless it is NULL, closes the session; do not then call
 * qrt_session_close. Never unwinds. */
qrt_status session_create(arena *owner, const graph *g, const session_options *options,
                          qrt_session **session, qrt_error *error);

/* Creates a request that is released when `owner` is destroyed. */
qrt_status request_create(arena *owner, qrt_session *session, qrt_request **request,
                          qrt_error *error);

/* Sets each input and runs. */
qrt_status request_run_with(qrt_request *request, const named_tensor *inputs, size_t count,
                            qrt_error *error);

/* Sets the search of an idle request, in a session that `generates`. Each later run encodes its
 * inputs and takes the steps that `driver`, which is borrowed, asks for. Each row of the attention
 * mask must be one or more ones, then zeros. A profile sums each node's time over the steps. */
void request_set_driver(qrt_request *request, const decoding_driver *driver);

/* The device that new requests go to. The text lasts as long as the session. */
const char *session_device(qrt_session *session);
size_t session_threads(const qrt_session *session);

/* Whether AUTO is compiling or timing in the background. Closing a session, and exit(), wait for
 * that; a program that has nothing more to do may call _exit() instead. */
bool sessions_are_searching(void);

/* With the option `profile`: the nodes of the latest run, in order; valid until the next run. */
size_t request_profile(const qrt_request *request, const profile_row **rows);

void request_watch_bodies(qrt_request *request, body_watcher w);

#endif
