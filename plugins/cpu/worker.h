/* One thread of a run, and how threads share the items of a step.
 *
 * Each thread owns a run of consecutive items and takes them from the front, so it knows what to
 * prefetch and meets the same rows from step to step. When it has none left it takes from the back
 * of its neighbours' runs. A step ends when its items are done, not when every thread has come by,
 * so a slow or descheduled thread holds up the rest only while it has an item in hand.
 *
 * A thread may therefore reach a step long after it ended: touch tensors only within an item. */
#ifndef QRT_CPU_WORKER_H
#define QRT_CPU_WORKER_H

#include "kernels/kernels.h"

#include <stdatomic.h>

/* What the threads of a run share. It starts as zeros. */
typedef struct ledger {
    /* A row for each thread, of how many of its items have gone in each step: from the front in
     * the low half and from the back in the high half. Then a row of how many items are done. */
    _Atomic uint64_t *counts;
    size_t row_length;
    atomic_bool stopped; /* the run is being given up */
} ledger;

typedef struct worker {
    size_t thread, threads;
    const kernel_set *kernels;
    const int64_t *extents;
    void *const *addresses; /* by slot */
    void *scratch;          /* this thread's own, aligned to a cache line */
    const char *problem;    /* set by a step that meets bad data; ends the run */
    ledger *ledger;
    const char *ahead; /* what a later step will read, to be fetched while this thread waits */
    size_t ahead_bytes;

    /* Of the current step: */
    size_t step, items;
    size_t sharers;    /* the threads that take items; a step may lower it before it takes any */
    size_t neighbour;  /* whose items come next: 0 for the thread's own */
    size_t unreported; /* items taken that the ledger does not yet have as done */
} worker;

void worker_begin_step(worker *w, size_t step);

/* Whether every item of the step is done, with the results visible. */
bool worker_step_is_done(const worker *w);

/* Waits for that; false if the run is stopped first. */
bool worker_await_step(worker *w);

/* Where part `index` starts when `total` things are cut into `parts` nearly equal runs. */
static inline size_t part_start(size_t total, size_t parts, size_t index)
{
    return total * index / parts;
}

/* Gives each item below `total`, which is under 2^31, to exactly one thread. Every thread passes
 * the same total, finishes an item before it asks for the next, and asks until there is none. */
bool take_item(worker *w, size_t total, size_t *item);

/* Likewise for runs of `count` things of `bytes` each: gives those from `*first` to `*end`. */
bool take_span(worker *w, size_t count, size_t bytes, size_t *first, size_t *end);

double seconds_now(void);

#endif
