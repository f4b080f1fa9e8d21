/* Keeps sessions usable in a forked child, which has their memory but none of their threads.
 *
 * A fork waits for each session's lock, which is never held for long or around a call into the host
 * program. It does not wait for runs, since a run may be waiting for the forking thread. So the
 * child drops, without freeing, whatever another thread may have been changing, and rebuilds that
 * on next use. Compiled programs never change, and stay shared with the parent. */
#include "core/runtime/session_state.h"

static pthread_mutex_t sessions_lock = PTHREAD_MUTEX_INITIALIZER;
static TAILQ_HEAD(, qrt_session) sessions = TAILQ_HEAD_INITIALIZER(sessions);

static void before_fork(void)
{
    pthread_mutex_lock(&sessions_lock);
    for (qrt_session *s = TAILQ_FIRST(&sessions); s; s = TAILQ_NEXT(s, in_process))
        pthread_mutex_lock(&s->lock);
}

static void after_fork(void)
{
    for (qrt_session *s = TAILQ_FIRST(&sessions); s; s = TAILQ_NEXT(s, in_process))
        pthread_mutex_unlock(&s->lock);
    pthread_mutex_unlock(&sessions_lock);
}

static void in_child(void)
{
    for (qrt_session *s = TAILQ_FIRST(&sessions); s; s = TAILQ_NEXT(s, in_process)) {
        requests_after_fork(s);
        if (s->closing)
            continue;
        auto_selection_after_fork(s->auto_selection);
        stepper_after_fork(s->stepper);
        variants_after_fork(s->variants);
        engine_after_fork(s->engine);
    }
    after_fork();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, after_fork, in_child);
}

static void unlist(void *session)
{
    qrt_session *s = session;
    pthread_mutex_lock(&sessions_lock);
    TAILQ_REMOVE(&sessions, s, in_process);
    pthread_mutex_unlock(&sessions_lock);
}

void session_watch_forks(qrt_session *session)
{
    pthread_mutex_lock(&sessions_lock);
    TAILQ_INSERT_TAIL(&sessions, session, in_process);
    pthread_mutex_unlock(&sessions_lock);
    arena_defer(session->arena, unlist, session);
}
