/* One thread of a run, and the work stealing by which threads share a step's items.
 *
 * Each thread owns a range of consecutive items and takes them from the front, so it knows what to
 * prefetch and gets the same rows in each step. A thread that runs out steals from the back of its
 * neighbours' ranges. There is no barrier: a step ends when its items are done, so a slow or
 * descheduled thread delays the others only while it is working on an item.
 *
 * A thread may therefore reach a step long after it ended: touch tensors only within an item. */
#ifndef QRT_CPU_WORKER_H
#define QRT_CPU_WORKER_H

#include "kernels/kernels.h"

#include <stdatomic.h>

/* The state that a run's threads share. Initially zero. */
typedef struct progress {
    /* A column per step. A thread's row counts the items taken from its range: from the front in
     * the low 32 bits, from the back in the high 32. The last row counts the finished items. */
    _Atomic uint64_t *counts;
    size_t row_length;
    atomic_bool stopped; /* the run failed or was cancelled */
} progress;

typedef struct worker {
    size_t thread, threads;
    const kernel_set *kernels;
    const int64_t *extents;
    void *const *addresses; /* by slot */
    void *scratch;          /* private to this thread, aligned to a cache line */
    const char *problem;    /* set by a step that meets bad data; ends the run */
    progress *progress;
    const char *ahead; /* memory that a later step reads, to prefetch while waiting */
    size_t ahead_bytes;
    bool alone; /* this worker takes every item, and `progress` is not used */

    /* Of the current step: */
    size_t step, items;
    size_t sharers;    /* how many threads take items; a step may lower it before taking any */
    size_t neighbour;  /* which neighbour to steal from next; 0 for this thread's range */
    size_t unreported; /* items taken but not yet counted as finished */
} worker;

void worker_begin_step(worker *w, size_t step);

/* Whether every item of the step is done, with the results visible. */
bool worker_step_is_done(const worker *w);

/* The state of a loop that waits for another thread. Initially zero. */
typedef struct backoff {
    size_t spins;
    double start;
} backoff;

/* One turn of such a loop: spins at first, and later yields the core or sleeps. */
void wait_briefly(backoff *wait);

/* Waits until the step is done. Returns false if the run is stopped first. */
bool worker_await_step(worker *w);

/* Where part `index` starts when `total` things are split into `parts` nearly equal ranges. */
static inline size_t part_start(size_t total, size_t parts, size_t index)
{
    return total * index / parts;
}

/* Takes the next item. Each item below `total` (< 2^31) goes to exactly one thread. Every thread
 * must pass the same total, finish an item before taking another, and call until this is false. */
bool take_item(worker *w, size_t total, size_t *item);

/* Like take_item, but takes a range [*first, *end) out of `count` things of `bytes` each. */
bool take_span(worker *w, size_t count, size_t bytes, size_t *first, size_t *end);

double seconds_now(void);

#endif
