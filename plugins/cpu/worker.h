/* One thread of a run, and how threads share the items of a step.
 *
 * Each thread owns a run of consecutive items and takes them from the front, so it knows what to
 * prefetch and meets the same rows from step to step. When it has none left it takes from the back
 * of its neighbours' runs, so a slow thread holds up the rest for one item at most. */
#ifndef QRT_CPU_WORKER_H
#define QRT_CPU_WORKER_H

#include "kernels/kernels.h"

#include <stdalign.h>
#include <stdatomic.h>

/* How many of a thread's items have gone from the front (low half) and from the back. Steps use
 * the two counts in turn, so that one can be cleared while the other is in use. */
typedef struct tally {
    alignas(CACHE_LINE) _Atomic uint64_t taken[2];
} tally;

typedef struct worker {
    size_t thread, threads;
    const kernel_set *kernels;
    const int64_t *extents;
    void *const *addresses; /* by slot */
    void *scratch;          /* this thread's own, aligned to a cache line */
    const char *problem;    /* set by a step that meets bad data; ends the run */
    tally *tallies;         /* by thread; all zero when a run starts */
    size_t turn, neighbour;
} worker;

/* Call before each step, with a barrier between steps. */
void worker_begin_step(worker *w);

/* Where part `index` starts when `total` things are cut into `parts` nearly equal runs. */
static inline size_t part_start(size_t total, size_t parts, size_t index)
{
    return total * index / parts;
}

/* Gives each item below `total`, which is under 2^31, to exactly one thread. */
bool take_item(worker *w, size_t total, size_t *item);

/* Likewise for runs of `count` like things, of `bytes` each: gives those from `*first` to `*end`.
 */
bool take_span(worker *w, size_t count, size_t bytes, size_t *first, size_t *end);

#endif
