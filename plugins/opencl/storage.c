/* The host plans all blocks in one address range. If that exceeds the device's largest buffer, it
 * is covered by several buffers, each holding whole blocks. Blocks in one buffer keep their
 * relative offsets, and blocks in different buffers cannot overlap. */
#include "storage.h"

/* The widest memory transaction of today's GPUs. */
enum { ALIGNMENT = 256 };

/* The unplaced block that starts first, or NULL. */
static const qrt_block *lowest_unplaced(const qrt_block *blocks, const qrt_memory *places,
                                        size_t count)
{
    const qrt_block *lowest = NULL;
    for (size_t i = 0; i < count; i++)
        if (!places[i].handle && (!lowest || blocks[i].offset < lowest->offset))
            lowest = &blocks[i];
    return lowest;
}

static size_t end_from(const qrt_block *block, size_t start)
{
    return block->offset - start + block->bytes;
}

qrt_status storage_create(storage *s, const hardware *h, qrt_block *blocks, size_t count,
                          qrt_memory *places, qrt_error *error)
{
    size_t total = 0;
    s->buffers = allocate_zeroed(count, sizeof(cl_mem));
    if (!s->buffers || host->plan(blocks, count, ALIGNMENT, &total) != QRT_OK)
        return out_of_memory(error);
    memset(places, 0, count * sizeof *places);

    for (const qrt_block *first; (first = lowest_unplaced(blocks, places, count));) {
        size_t bytes = first->bytes;
        for (size_t i = 0; i < count; i++)
            if (!places[i].handle && end_from(&blocks[i], first->offset) <= h->largest_buffer)
                bytes = larger(bytes, end_from(&blocks[i], first->offset));

        cl_mem buffer = NULL;
        TRY(buffer_create(h, NULL, bytes, &buffer, error));
        s->buffers[s->count++] = buffer;
        for (size_t i = 0; i < count; i++)
            if (!places[i].handle && end_from(&blocks[i], first->offset) <= bytes)
                places[i] = (qrt_memory){buffer, blocks[i].offset - first->offset};
    }
    return QRT_OK;
}

void storage_release(storage *s)
{
    for (size_t i = 0; i < s->count; i++)
        buffer_release(s->buffers[i]);
    host->free(s->buffers);
}
