/* A thread waits for an `event`, which is a counter, to change. It spins for a few microseconds,
 * then yields its core, then sleeps. Yielding keeps the process from spending its CPU quota while
 * the thread that is awaited has been descheduled. */
#include "core/base/pool.h"

#include "core/base/modes.h"
#include "core/base/system.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SPIN_SECONDS 20e-6
#define YIELD_SECONDS 500e-6
enum { CACHE_LINE = 64, SPINS_BETWEEN_CLOCKS = 32 };

typedef struct event {
    atomic_uint count, sleepers;
    char apart[CACHE_LINE];
} event;

typedef struct worker {
    struct pool *pool;
    size_t index;
    pthread_t thread;
} worker;

typedef struct pool {
    qrt_team team; /* first, so that a qrt_team * casts to a pool * */
    const int *cpus;
    worker *workers;
    size_t started;
    void (*work)(void *context, size_t thread); /* NULL tells the workers to stop */
    void *context;
    int caller_cpu;
    event entered, released;
    atomic_size_t arrived;
} pool;

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static void event_wait(event *e, unsigned seen)
{
    double start = 0;
    for (double waited = 0; waited < YIELD_SECONDS;) {
        if (waited > SPIN_SECONDS)
            sched_yield();
        for (int i = 0; i < SPINS_BETWEEN_CLOCKS; i++) {
            if (atomic_load(&e->count) != seen)
                return;
            relax();
        }
        double now = system_seconds();
        start = start ? start : now;
        waited = now - start;
    }
    atomic_fetch_add(&e->sleepers, 1);
    while (atomic_load(&e->count) == seen)
        syscall(SYS_futex, &e->count, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
    atomic_fetch_sub(&e->sleepers, 1);
}

static void event_signal(event *e)
{
    atomic_fetch_add(&e->count, 1);
    if (atomic_load(&e->sleepers))
        syscall(SYS_futex, &e->count, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

static void barrier(qrt_team *team)
{
    pool *p = (pool *)team;
    unsigned seen = atomic_load(&p->released.count);
    if (atomic_fetch_add(&p->arrived, 1) + 1 < team->threads) {
        event_wait(&p->released, seen);
        return;
    }
    atomic_store(&p->arrived, 0);
    event_signal(&p->released);
}

static void pin_to(int cpu)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
}

/* Moves the calling worker off `cpu` without pinning it. Linux sometimes wakes a worker on its
 * waker's core while another is idle, and takes tens of milliseconds to separate the two. */
static void leave_cpu(int cpu)
{
    cpu_set_t allowed;
    if (cpu < 0 || sched_getcpu() != cpu || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    cpu_set_t others = allowed;
    CPU_CLR(cpu, &others);
    if (CPU_COUNT(&others) && sched_setaffinity(0, sizeof others, &others) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

static void *serve(void *context)
{
    const worker *self = context;
    pool *p = self->pool;
    modes_switch(OWN_MODES);
    if (p->cpus)
        pin_to(p->cpus[self->index]);
    for (unsigned seen = 0;; seen++) {
        event_wait(&p->entered, seen);
        if (!p->work)
            return NULL;
        leave_cpu(p->caller_cpu);
        p->work(p->context, self->index);
        barrier(&p->team);
    }
}

static void enter(qrt_team *team, void (*work)(void *context, size_t thread), void *context)
{
    pool *p = (pool *)team;
    cpu_set_t before;
    bool pinned = p->cpus && sched_getaffinity(0, sizeof before, &before) == 0;
    if (pinned)
        pin_to(p->cpus[0]);
    p->work = work;
    p->context = context;
    p->caller_cpu = sched_getcpu();
    event_signal(&p->entered);
    work(context, 0);
    barrier(team);
    if (pinned)
        sched_setaffinity(0, sizeof before, &before);
}

static void stop_workers(void *resource)
{
    pool *p = resource;
    p->work = NULL;
    event_signal(&p->entered);
    for (size_t i = 0; i < p->started; i++)
        pthread_join(p->workers[i].thread, NULL);
}

qrt_status pool_create(arena *a, size_t threads, const int *cpus, qrt_team **team, qrt_error *error)
{
    if (threads < 1 || threads > MAX_THREADS)
        return FAIL(error, QRT_INVALID, "threads must be from 1 to %d", MAX_THREADS);
    pool *p = ARENA_NEW(a, pool, 1);
    p->team = (qrt_team){sizeof p->team, threads, enter, barrier};
    p->cpus = cpus ? arena_copy(a, cpus, threads * sizeof *cpus) : NULL;
    p->workers = ARENA_NEW(a, worker, threads - 1);
    arena_defer(a, stop_workers, p);
    *team = &p->team;
    return pool_start(*team, error);
}

qrt_status pool_start(qrt_team *team, qrt_error *error)
{
    pool *p = (pool *)team;
    for (; p->started < team->threads - 1; p->started++) {
        worker *w = &p->workers[p->started];
        *w = (worker){.pool = p, .index = p->started + 1};
        TRY(thread_start(&w->thread, serve, w, error));
    }
    return QRT_OK;
}

void pool_after_fork(qrt_team *team)
{
    pool *p = (pool *)team;
    *p = (pool){.team = p->team, .cpus = p->cpus, .workers = p->workers};
}
