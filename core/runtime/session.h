/* Sessions and requests, as the rest of qrt sees them. qrt.h has the remaining calls. */
#ifndef QRT_RUNTIME_SESSION_H
#define QRT_RUNTIME_SESSION_H

#include "core/passes/passes.h"
#include "core/runtime/devices/registry.h"
#include "core/runtime/generate/decoding_step.h"

typedef enum session_hint { HINT_LATENCY, HINT_THROUGHPUT } session_hint;

/* Zero is the default throughout. */
typedef struct session_options {
    const char *device; /* "AUTO", "AUTO:GPU,CPU" or a device's name */
    size_t threads;     /* over all streams; by default system_threads() */
    size_t streams;     /* by default 1 for latency, and one for each thread for throughput */
    size_t queue_limit; /* requests that may wait for a stream */
    session_hint hint;
    bool pin;        /* each thread to a CPU of its own, a stream's threads side by side */
    bool one_device; /* AUTO keeps its first device, so that results repeat */
    bool keep_padding, keep_dead_rows; /* turn those passes off */
    bool padded_outputs_unspecified;   /* see skip_padding */
    bool profile;
    bool quiet; /* no warning of slow reference kernels, for one of many sessions on a model */
    norm_folding norm_folding; /* for a model that the session reads itself */

    /* The graph is an encoder and a decoder (graph/seq2seq.h), and each request needs
     * request_set_driver. The session has the encoder's inputs and no outputs, and implies
     * `one_device`. */
    bool generates;

    /* An open device to use in place of `device`, with no failover: if it fails, the call fails.
     * The nodes that it declines run on REFERENCE, with no warning. */
    const struct device *sole_device;

    /* Offers the device the graph's nodes as they are: Attention is not marked `relaxed`, the host
     * does not keep masks and indices for itself, and ids are not checked against their tables. */
    bool verbatim;
} session_options;

/* Reads, optimizes and compiles a model, for qrt_session_close to free. Never unwinds. */
qrt_status session_open(const char *path, const session_options *options, qrt_session **session,
                        qrt_error *error);

/* Compiles a copy of `g`, as it is: the caller has run graph_optimize. `g` must outlast the
 * session, but may be changed. `owner`, unless NULL, closes the session when it is destroyed; do
 * not then call qrt_session_close. Never unwinds. */
qrt_status session_create(arena *owner, const graph *g, const session_options *options,
                          qrt_session **session, qrt_error *error);

/* A request that `owner` releases. */
qrt_status request_create(arena *owner, qrt_session *session, qrt_request **request,
                          qrt_error *error);

/* Sets each input and runs. */
qrt_status request_run_with(qrt_request *request, const named_tensor *inputs, size_t count,
                            qrt_error *error);

/* For an idle request of a session that `generates`. Each later run encodes its inputs and takes
 * the steps that `driver`, which is borrowed, asks for. Each row of the mask is ones, at least one,
 * and then zeros. A profile sums each node's time over the steps. */
void request_set_driver(qrt_request *request, const decoding_driver *driver);

/* The device that new requests go to. The text lasts as long as the session. */
const char *session_device(qrt_session *session);
size_t session_threads(const qrt_session *session);

/* Whether AUTO is compiling or timing in the background. Closing a session, and exit(), wait for
 * that; a program that has nothing more to do may call _exit() instead. */
bool sessions_are_searching(void);

typedef struct profile_row {
    const char *node, *op, *device, *precision, *kernel;
    double seconds;
} profile_row;

/* With the option `profile`: the nodes of the latest run, in order; valid until the next run. */
size_t request_profile(const qrt_request *request, const profile_row **rows);

/* How many rows the smallest table has that input `index` of the graph looks up; 0 if it is not
 * known to index one. A session refuses other ids. */
int64_t input_id_limit(const graph *g, size_t index);

#endif
