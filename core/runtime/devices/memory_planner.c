/* Places blocks in order of first use, the larger first. Each goes in the smallest gap that fits
 * among the live blocks, and in the lowest of equal gaps.
 *
 * The live blocks form a ring, by offset, through a sentinel for the end of memory. Each block owns
 * the gap below it. The blocks are also in a treap, ordered by gap size, so a placement takes
 * logarithmic time however many blocks are live. */
#include "core/runtime/devices/host.h"

#include "core/base/map.h"
#include "core/base/memory.h"

#include <stdlib.h>

typedef struct placement {
    qrt_block *block;
    size_t end, gap; /* `end` is aligned */
    struct placement *below, *above;
    struct placement *smaller, *larger;
    uint64_t priority;
} placement;

typedef struct layout {
    placement top; /* the sentinel: above the highest block, and below the lowest (`end` is 0) */
    placement *root;
} layout;

static bool is_tighter(const placement *a, const placement *b)
{
    if (a->gap != b->gap)
        return a->gap < b->gap;
    return a->block->offset != b->block->offset ? a->block->offset < b->block->offset : a < b;
}

static void add_gap(layout *l, placement *p)
{
    if (p == &l->top)
        return;
    p->gap = p->block->offset - p->below->end;
    placement **link = &l->root;
    while (*link && (*link)->priority > p->priority)
        link = is_tighter(p, *link) ? &(*link)->smaller : &(*link)->larger;
    placement *rest = *link;
    placement **smaller = &p->smaller;
    placement **larger = &p->larger;
    *link = p;
    while (rest) {
        if (is_tighter(rest, p)) {
            *smaller = rest;
            smaller = &rest->larger;
            rest = rest->larger;
        } else {
            *larger = rest;
            larger = &rest->smaller;
            rest = rest->smaller;
        }
    }
    *smaller = *larger = NULL;
}

static void remove_gap(layout *l, const placement *p)
{
    if (p == &l->top)
        return;
    placement **link = &l->root;
    while (*link && *link != p)
        link = is_tighter(p, *link) ? &(*link)->smaller : &(*link)->larger;
    if (!*link)
        return;
    placement *smaller = p->smaller;
    placement *larger = p->larger;
    while (smaller && larger) {
        if (smaller->priority > larger->priority) {
            *link = smaller;
            link = &smaller->larger;
            smaller = smaller->larger;
        } else {
            *link = larger;
            link = &larger->smaller;
            larger = larger->smaller;
        }
    }
    *link = smaller ? smaller : larger;
}

static placement *tightest_gap(layout *l, size_t bytes)
{
    placement *best = &l->top;
    for (placement *p = l->root; p; p = p->gap >= bytes ? p->smaller : p->larger)
        best = p->gap >= bytes ? p : best;
    return best;
}

static void place(layout *l, placement *p, size_t alignment)
{
    placement *above = tightest_gap(l, p->block->bytes);
    remove_gap(l, above);
    p->below = above->below;
    p->above = above;
    p->below->above = above->below = p;
    p->block->offset = p->below->end;
    p->end = (p->block->offset + p->block->bytes + alignment - 1) / alignment * alignment;
    add_gap(l, p);
    add_gap(l, above);
}

static void vacate(layout *l, const placement *p)
{
    remove_gap(l, p);
    remove_gap(l, p->above);
    p->below->above = p->above;
    p->above->below = p->below;
    add_gap(l, p->above);
}

static int by_start(const void *left, const void *right)
{
    const qrt_block *a = (*(const placement *const *)left)->block;
    const qrt_block *b = (*(const placement *const *)right)->block;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return (a > b) - (a < b);
}

static size_t last_step(const placement *p)
{
    return p->block->last > p->block->first ? p->block->last : p->block->first;
}

static int by_end(const void *left, const void *right)
{
    const size_t a = last_step(*(const placement *const *)left);
    const size_t b = last_step(*(const placement *const *)right);
    return (a > b) - (a < b);
}

qrt_status plan_blocks(qrt_block *blocks, size_t count, size_t alignment, size_t *total_bytes)
{
    placement *all = memory_alloc(count * (sizeof *all + 2 * sizeof(placement *)));
    if (!all)
        return QRT_NO_MEMORY;
    placement **starting = (placement **)(all + count);
    placement **ending = starting + count;
    for (size_t i = 0; i < count; i++) {
        all[i] = (placement){.block = &blocks[i], .priority = hash_bytes(&i, sizeof i)};
        starting[i] = ending[i] = &all[i];
    }
    qsort(starting, count, sizeof(placement *), by_start);
    qsort(ending, count, sizeof(placement *), by_end);

    layout l = {.top = {.below = &l.top, .above = &l.top}};
    *total_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        const qrt_block *block = starting[i]->block;
        while (last_step(*ending) < block->first)
            vacate(&l, *ending++);
        place(&l, starting[i], alignment ? alignment : 1);
        if (block->offset + block->bytes > *total_bytes)
            *total_bytes = block->offset + block->bytes;
    }
    memory_free(all);
    return QRT_OK;
}
