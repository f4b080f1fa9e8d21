/* A session's streams: teams of threads, each running one request at a time. */
#ifndef QRT_RUNTIME_STREAMS_H
#define QRT_RUNTIME_STREAMS_H

#include "core/runtime/session_options.h"

#include <pthread.h>

typedef struct stream {
    size_t index;
    qrt_team *team;
    bool busy;
} stream;

typedef struct stream_set {
    stream *streams;
    size_t count, threads; /* threads over all streams */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t busy_count;
    uint64_t tickets, admitted; /* callers are served in the order that they came */
} stream_set;

/* Creates the streams that `options` ask for. Their threads stop when `a` is destroyed. */
qrt_status streams_create(arena *a, const session_options *options, stream_set **set,
                          qrt_error *error);

/* Waits for a free stream. */
stream *stream_acquire(stream_set *set);
void stream_release(stream_set *set, stream *s);

/* Waits until no stream is busy, and holds them all. */
void streams_acquire_all(stream_set *set);
void streams_release_all(stream_set *set);

/* For a forked child: whether a stream was held at the fork; and then, marks all streams free. */
bool stream_was_held(const stream_set *set, size_t index);
void streams_after_fork(stream_set *set);

#endif
