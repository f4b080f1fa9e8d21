#include "driver/gate.h"

#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* The longest that exit waits, well above the longest build. Without a limit, a driver that hangs
 * or calls exit from one of its own threads would block the process for ever. */
enum { PATIENCE_SECONDS = 60 };

enum { WATCH_MICROSECONDS = 1000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t emptied = PTHREAD_COND_INITIALIZER;
static size_t entries;
static bool shut;
static _Atomic pid_t armed_process;
static _Thread_local size_t own_entries;

static void shut_gate(void)
{
    /* A forked child has none of the threads to wait for, and a thread cannot wait for itself. */
    if (getpid() != armed_process || own_entries > 0)
        return;
    const struct timespec deadline = {.tv_sec = time(NULL) + PATIENCE_SECONDS};
    pthread_mutex_lock(&lock);
    bool waiting = !shut;
    shut = true;
    while (waiting && entries > 0)
        waiting = pthread_cond_timedwait(&emptied, &lock, &deadline) == 0;
    pthread_mutex_unlock(&lock);
}

static void arm(void)
{
    armed_process = getpid();
    atexit(shut_gate);
}

static void *keep_arming(void *context)
{
    const gate_watch *watch = context;
    while (!watch->ended && gate_check(NULL) == QRT_OK) {
        usleep(WATCH_MICROSECONDS);
        arm();
    }
    return NULL;
}

void gate_watch_begin(gate_watch *watch)
{
    arm();
    atomic_init(&watch->ended, false);

    /* Block all signals in the new thread, so that only the application's threads receive them. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    watch->has_thread = pthread_create(&watch->thread, NULL, keep_arming, watch) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void gate_watch_end(gate_watch *watch)
{
    watch->ended = true;
    if (watch->has_thread)
        pthread_join(watch->thread, NULL);
    arm();
}

static qrt_status refuse(qrt_error *error)
{
    return error ? FAIL(error, QRT_CANCELLED, "the process is exiting") : QRT_CANCELLED;
}

qrt_status gate_enter(qrt_error *error)
{
    pthread_mutex_lock(&lock);
    const bool admitted = !shut;
    entries += admitted;
    own_entries += admitted;
    pthread_mutex_unlock(&lock);
    return admitted ? QRT_OK : refuse(error);
}

qrt_status gate_leave(qrt_status status)
{
    pthread_mutex_lock(&lock);
    own_entries -= own_entries > 0; /* another thread may have entered */
    if (--entries == 0)
        pthread_cond_broadcast(&emptied);
    pthread_mutex_unlock(&lock);
    return status;
}

qrt_status gate_check(qrt_error *error)
{
    pthread_mutex_lock(&lock);
    const bool exiting = shut;
    pthread_mutex_unlock(&lock);
    return exiting ? refuse(error) : QRT_OK;
}
