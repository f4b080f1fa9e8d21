/* Places blocks in the order that they start, the larger first, each in the tightest gap among
 * the blocks still in use. The time grows with the blocks times those that are in use at once. */
#include "core/runtime/planner.h"

#include "core/base/memory.h"

#include <stdlib.h>

static int by_start(const void *left, const void *right)
{
    const qrt_block *a = *(const qrt_block *const *)left;
    const qrt_block *b = *(const qrt_block *const *)right;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return (a > b) - (a < b);
}

static size_t drop_ended(qrt_block **live, size_t count, size_t step)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (live[i]->last >= step)
            live[kept++] = live[i];
    return kept;
}

/* `live` is ordered by offset, and stays so. */
static void place(qrt_block *block, qrt_block **live, size_t count, size_t alignment)
{
    size_t tightest = SIZE_MAX;
    size_t position = count;
    size_t end = 0;
    for (size_t i = 0; i < count; i++) {
        size_t gap = live[i]->offset - end;
        if (gap >= block->bytes && gap < tightest) {
            tightest = gap;
            position = i;
            block->offset = end;
        }
        end = (live[i]->offset + live[i]->bytes + alignment - 1) / alignment * alignment;
    }
    if (position == count)
        block->offset = end;
    memmove(live + position + 1, live + position, (count - position) * sizeof *live);
    live[position] = block;
}

qrt_status plan_blocks(qrt_block *blocks, size_t count, size_t alignment, size_t *total_bytes)
{
    qrt_block **order = memory_alloc(2 * count * sizeof *order);
    if (!order)
        return QRT_NO_MEMORY;
    for (size_t i = 0; i < count; i++)
        order[i] = &blocks[i];
    qsort(order, count, sizeof *order, by_start);

    qrt_block **live = order + count;
    size_t live_count = 0;
    *total_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        qrt_block *block = order[i];
        live_count = drop_ended(live, live_count, block->first);
        place(block, live, live_count++, alignment ? alignment : 1);
        if (block->offset + block->bytes > *total_bytes)
            *total_bytes = block->offset + block->bytes;
    }
    memory_free(order);
    return QRT_OK;
}
