#include "driver/gate.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* A driver that hangs, or that calls exit from a thread of its own, must not hold the process for
 * ever. This is well above the longest build. */
enum { PATIENCE_SECONDS = 60 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t emptied = PTHREAD_COND_INITIALIZER;
static size_t entries;
static bool shut;
static _Atomic pid_t armed_process;
static _Thread_local size_t own_entries;

static void shut_gate(void)
{
    /* A forked child has none of the threads, and a thread cannot wait for itself. */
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

void gate_arm(void)
{
    armed_process = getpid();
    atexit(shut_gate);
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
