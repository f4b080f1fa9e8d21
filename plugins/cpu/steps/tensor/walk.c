#include "steps/tensor/walk.h"

#define SPECIALIZED static inline __attribute__((always_inline))

/* A shorter row is copied element by element. */
enum { LONG_ROW = 8 };

void broadcast_walk(walk *k, const qrt_operand *x, const qrt_operand *y, const worker *w)
{
    start_walk(k);
    for (size_t back = 1, inner = 1; back <= y->rank; back++) {
        const bool repeats = back > x->rank || x->shape[x->rank - back] == 1;
        const size_t length = repeats ? 1 : extent(w, x->dims[x->rank - back]);
        add_axis(k, extent(w, y->dims[y->rank - back]), length == 1 ? 0 : inner);
        inner *= length;
    }
}

SPECIALIZED void copy_row(size_t bytes, const char *restrict x, ptrdiff_t stride, size_t count,
                          char *restrict y)
{
    if (stride == 1 && count >= LONG_ROW) {
        memcpy(y, x, count * bytes);
    } else if (stride == 0 && count >= LONG_ROW) {
        for (size_t i = 0; i < count; i++)
            memcpy(y + i * bytes, x, bytes);
    } else {
        for (size_t i = 0; i < count; i++)
            memcpy(y + i * bytes, x + (ptrdiff_t)(i * bytes) * stride, bytes);
    }
}

SPECIALIZED void gather_sized(const walk *k, size_t bytes, const char *x, size_t index,
                              size_t count, char *y)
{
    const size_t width = k->lengths[0];
    const ptrdiff_t stride = (ptrdiff_t)k->strides[0];
    size_t position[MAX_WALK_RANK] = {0}, column = index % width;
    size_t row = locate(k, index - column);
    index /= width;
    for (size_t axis = 1; index; index /= k->lengths[axis++])
        position[axis] = index % k->lengths[axis];
    for (;; column = 0) {
        const size_t length = smaller(width - column, count);
        copy_row(bytes, x + (ptrdiff_t)((row + column * k->strides[0]) * bytes), stride, length, y);
        y += length * bytes;
        count -= length;
        if (!count)
            return;
        size_t axis = 1;
        for (; ++position[axis] == k->lengths[axis]; position[axis++] = 0)
            row -= (k->lengths[axis] - 1) * k->strides[axis];
        row += k->strides[axis];
    }
}

void gather_walk(const walk *k, size_t bytes, const void *x, size_t index, size_t count, void *y)
{
    if (!count)
        return;
    if (bytes == sizeof(uint32_t))
        gather_sized(k, sizeof(uint32_t), x, index, count, y);
    else if (bytes == sizeof(uint64_t))
        gather_sized(k, sizeof(uint64_t), x, index, count, y);
    else if (bytes == sizeof(uint16_t))
        gather_sized(k, sizeof(uint16_t), x, index, count, y);
    else
        gather_sized(k, 1, x, index, count, y);
}

void fill_elements(const void *element, size_t bytes, size_t count, void *y)
{
    walk k;
    start_walk(&k);
    add_axis(&k, count, 0);
    gather_walk(&k, bytes, element, 0, count, y);
}
