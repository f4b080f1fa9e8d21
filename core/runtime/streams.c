#include "core/runtime/streams.h"

#include "core/base/pool.h"
#include "core/base/system.h"

static qrt_status list_pinned_cpus(arena *a, size_t threads, const int **cpus, qrt_error *error)
{
    int *listed = ARENA_NEW(a, int, threads);
    size_t available = system_cpus(listed, threads);
    if (available < threads)
        return FAIL(error, QRT_INVALID, "cannot pin %zu threads: this process may use %zu CPUs",
                    threads, available);
    *cpus = listed;
    return QRT_OK;
}

qrt_status streams_create(arena *a, const session_options *options, stream_set **set,
                          qrt_error *error)
{
    size_t threads = options->threads ? options->threads : system_threads();
    size_t count = options->hint == HINT_THROUGHPUT ? threads : 1;
    count = options->streams ? options->streams : count;
    if (threads > MAX_THREADS || count > MAX_THREADS)
        return FAIL(error, QRT_INVALID, "at most %d threads and streams are allowed", MAX_THREADS);
    if (options->threads && count > threads)
        return FAIL(error, QRT_INVALID, "%zu streams need at least %zu threads, not %zu", count,
                    count, threads);
    threads = count > threads ? count : threads;
    const int *cpus = NULL;
    if (options->pin)
        TRY(list_pinned_cpus(a, threads, &cpus, error));

    stream_set *s = *set = ARENA_NEW(a, stream_set, 1);
    *s = (stream_set){.streams = ARENA_NEW(a, stream, count),
                      .count = count,
                      .threads = threads,
                      .lock = PTHREAD_MUTEX_INITIALIZER,
                      .changed = PTHREAD_COND_INITIALIZER};
    for (size_t i = 0; i < count; i++) {
        size_t first = i * threads / count;
        size_t size = (i + 1) * threads / count - first;
        s->streams[i].index = i;
        TRY(pool_create(a, size, cpus ? cpus + first : NULL, &s->streams[i].team, error));
    }
    return QRT_OK;
}

/* Returns with the lock held and `wanted` streams counted as busy. */
static void take_turn(stream_set *set, size_t wanted)
{
    pthread_mutex_lock(&set->lock);
    uint64_t ticket = set->tickets++;
    while (ticket != set->admitted || set->busy_count + wanted > set->count)
        pthread_cond_wait(&set->changed, &set->lock);
    set->admitted++;
    set->busy_count += wanted;
    pthread_cond_broadcast(&set->changed);
}

stream *stream_acquire(stream_set *set)
{
    take_turn(set, 1);
    stream *s = set->streams;
    while (s->busy)
        s++;
    s->busy = true;
    pthread_mutex_unlock(&set->lock);
    return s;
}

void stream_release(stream_set *set, stream *s)
{
    pthread_mutex_lock(&set->lock);
    s->busy = false;
    set->busy_count--;
    pthread_cond_broadcast(&set->changed);
    pthread_mutex_unlock(&set->lock);
}

void streams_acquire_all(stream_set *set)
{
    take_turn(set, set->count);
    pthread_mutex_unlock(&set->lock);
}

void streams_release_all(stream_set *set)
{
    pthread_mutex_lock(&set->lock);
    set->busy_count = 0;
    pthread_cond_broadcast(&set->changed);
    pthread_mutex_unlock(&set->lock);
}

bool stream_was_held(const stream_set *set, size_t index)
{
    return set->streams[index].busy || set->busy_count == set->count;
}

void streams_after_fork(stream_set *set)
{
    pthread_mutex_init(&set->lock, NULL);
    pthread_cond_init(&set->changed, NULL);
    set->busy_count = 0;
    set->admitted = set->tickets;
    for (stream *s = set->streams; s < set->streams + set->count; s++) {
        s->busy = false;
        pool_after_fork(s->team);
    }
}
