#include "tasks/batching/feeder.h"

tensor *buffers_shape(batch_buffers *buffers, size_t index, int rank, const int64_t *shape)
{
    tensor *t = &buffers->inputs[index].tensor;
    t->rank = rank;
    memcpy(t->shape, shape, (size_t)rank * sizeof *shape);
    t->data =
        arena_reserve(buffers->arena, t->data, &buffers->capacities[index], tensor_bytes(t), 1);
    return t;
}

uint8_t *buffers_real(batch_buffers *buffers, batch *b)
{
    LIST_RESERVE(buffers->arena, buffers->real, b->rows * b->length);
    memset(buffers->real.items, 0, b->rows * b->length);
    b->real = buffers->real.items;
    return buffers->real.items;
}
