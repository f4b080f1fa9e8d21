#ifndef QRT_RUNTIME_SESSION_OPTIONS_H
#define QRT_RUNTIME_SESSION_OPTIONS_H

#include "core/base/watcher.h"
#include "core/passes/passes.h"
#include "core/runtime/devices/registry.h"

typedef enum session_hint { HINT_LATENCY, HINT_THROUGHPUT } session_hint;

/* How a session is compiled and run. Zero is the default for every field. */
/* Is shown the inputs of each run of an If's or a Loop's body. It may use arenas. */
typedef struct body_watcher {
    void *user;
    void (*see)(void *user, const graph *body, const tensor *inputs);
} body_watcher;

typedef struct session_options {
    const char *device; /* "AUTO", "AUTO:GPU,CPU" or a device's name */
    size_t threads;     /* over all streams; by default system_threads() */
    size_t streams;     /* by default 1 for latency, and one for each thread for throughput */
    size_t queue_limit; /* requests that may wait for a stream */
    session_hint hint;
    bool pin;        /* pin each thread to a CPU; a stream gets neighbouring CPUs */
    bool one_device; /* AUTO keeps its first device, so that results repeat */
    bool keep_padding, keep_dead_rows; /* turn those passes off */
    bool padded_outputs_unspecified;   /* see skip_padding */
    bool seeded; /* every run draws the same random numbers, which follow from `seed` */
    uint64_t seed;
    /* Told of a Loop that runs for long on the thread that made the request, and may cancel it. */
    watcher loop_watcher;
    bool profile;
    bool quiet;                /* do not warn of slow reference kernels */
    norm_folding norm_folding; /* for a model that the session reads itself */

    /* Set this only if the graph is that model's, changed by nothing but graph_optimize_with and
     * `norm_folding`. The session then reads it again for requests that the graph cannot take
     * (variants.h). The model must outlast the session. */
    const struct model_origin *origin;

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

#endif
