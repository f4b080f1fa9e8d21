#include "worker.h"

enum {
    NEIGHBOURS = 3,         /* asking every thread for work would cost more than it finds */
    SPANS_PER_THREAD = 4,   /* enough to even out the threads */
    LEAST_SPAN_BYTES = 8192 /* enough to be worth handing out */
};

void worker_begin_step(worker *w)
{
    atomic_store_explicit(&w->tallies[w->thread].taken[w->turn], 0, memory_order_relaxed);
    w->turn ^= 1;
    w->neighbour = 0;
}

bool take_item(worker *w, size_t total, size_t *item)
{
    for (; w->neighbour < w->threads && w->neighbour <= NEIGHBOURS; w->neighbour++) {
        const size_t owner = (w->thread + w->neighbour) % w->threads;
        const size_t first = part_start(total, w->threads, owner);
        const size_t end = part_start(total, w->threads, owner + 1);
        if (first == end)
            continue;
        const uint64_t one = w->neighbour ? UINT64_C(1) << 32 : 1;
        const uint64_t taken =
            atomic_fetch_add_explicit(&w->tallies[owner].taken[w->turn], one, memory_order_relaxed);
        const size_t front = taken & UINT32_MAX, back = taken >> 32;
        if (front + back < end - first) {
            *item = w->neighbour ? end - 1 - back : first + front;
            return true;
        }
    }
    return false;
}

bool take_span(worker *w, size_t count, size_t bytes, size_t *first, size_t *end)
{
    const size_t worthwhile = divide_up(count * bytes, LEAST_SPAN_BYTES);
    const size_t spans = smaller(smaller(count, worthwhile), w->threads * SPANS_PER_THREAD);
    size_t span;
    if (!take_item(w, spans, &span))
        return false;
    *first = part_start(count, spans, span);
    *end = part_start(count, spans, span + 1);
    return true;
}
