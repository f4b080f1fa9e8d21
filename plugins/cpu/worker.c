#include "worker.h"

#include <sched.h>
#include <time.h>

enum {
    NEIGHBOURS = 3,             /* threads to steal from; trying all costs more than it gains */
    SPANS_PER_THREAD = 4,       /* enough to balance the load */
    LEAST_SPAN_BYTES = 8192,    /* a smaller span is not worth scheduling */
    BYTES_BETWEEN_POLLS = 1024, /* prefetched between checks of whether the step is done */
    SPINS_BETWEEN_CLOCKS = 16,
    NAP_NANOSECONDS = 20000
};

/* A wait longer than a typical item means that another thread was descheduled. The waiter first
 * yields its core and then sleeps, which lets the scheduler move the other thread to that core. */
#define SPIN_SECONDS 50e-6
#define YIELD_SECONDS 400e-6

double seconds_now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static _Atomic uint64_t *count_in_row(const worker *w, size_t row)
{
    return &w->progress->counts[row * w->progress->row_length + w->step];
}

void worker_begin_step(worker *w, size_t step)
{
    w->step = step;
    w->items = w->neighbour = w->unreported = 0;
    w->sharers = w->threads;
}

bool worker_step_is_done(const worker *w)
{
    return atomic_load_explicit(count_in_row(w, w->threads), memory_order_acquire) == w->items;
}

static void pause_briefly(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

void wait_briefly(backoff *wait)
{
    pause_briefly();
    if (++wait->spins % SPINS_BETWEEN_CLOCKS != 0)
        return;
    const double now = seconds_now();
    wait->start = wait->start ? wait->start : now;
    if (now - wait->start > YIELD_SECONDS)
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    else if (now - wait->start > SPIN_SECONDS)
        sched_yield();
}

static void fetch_ahead(worker *w)
{
    const size_t bytes = smaller(w->ahead_bytes, BYTES_BETWEEN_POLLS);
    prefetch_l2(w->ahead, bytes);
    w->ahead += bytes;
    w->ahead_bytes -= bytes;
}

bool worker_await_step(worker *w)
{
    while (w->ahead_bytes && !worker_step_is_done(w))
        fetch_ahead(w);
    for (backoff wait = {0}; !worker_step_is_done(w) && !w->progress->stopped;)
        wait_briefly(&wait);
    return !w->progress->stopped;
}

static bool take_from(worker *w, size_t owner, size_t *item)
{
    const size_t first = part_start(w->items, w->sharers, owner);
    const size_t end = part_start(w->items, w->sharers, owner + 1);
    if (first == end)
        return false;
    const bool own = owner == w->thread;
    const uint64_t taken = atomic_fetch_add_explicit(
        count_in_row(w, owner), own ? 1 : UINT64_C(1) << 32, memory_order_relaxed);
    const size_t front = taken & UINT32_MAX, back = taken >> 32;
    if (front + back >= end - first)
        return false;
    *item = own ? first + front : end - 1 - back;
    w->unreported++;
    return true;
}

bool take_item(worker *w, size_t total, size_t *item)
{
    if (w->alone) {
        *item = w->items++;
        return *item < total;
    }
    w->items = total;
    if (w->thread >= w->sharers)
        return false;
    if (w->neighbour == 0 && take_from(w, w->thread, item))
        return true;
    if (w->unreported)
        atomic_fetch_add_explicit(count_in_row(w, w->threads), w->unreported, memory_order_release);
    w->unreported = 0;
    if (worker_step_is_done(w))
        return false;
    for (w->neighbour = larger(w->neighbour, 1); w->neighbour < smaller(w->sharers, NEIGHBOURS + 1);
         w->neighbour++)
        if (take_from(w, (w->thread + w->neighbour) % w->sharers, item))
            return true;
    return false;
}

bool take_span(worker *w, size_t count, size_t bytes, size_t *first, size_t *end)
{
    if (w->alone) {
        *first = 0;
        *end = count;
        return count && !w->items++;
    }
    const size_t worthwhile = divide_up(count * bytes, LEAST_SPAN_BYTES);
    const size_t spans = smaller(smaller(count, worthwhile), w->threads * SPANS_PER_THREAD);
    size_t span;
    if (!take_item(w, spans, &span))
        return false;
    *first = part_start(count, spans, span);
    *end = part_start(count, spans, span + 1);
    return true;
}
