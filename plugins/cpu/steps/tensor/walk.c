#include "steps/tensor/walk.h"

#define SPECIALIZED static inline __attribute__((always_inline))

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

/* Inlined with constants for whichever of `bytes`, `width` and `stride` are known. */
SPECIALIZED void copy_elements(size_t bytes, size_t width, ptrdiff_t stride, const block_copy *b,
                               const char *restrict x, char *restrict y)
{
    const ptrdiff_t x_pitch = b->x_pitch * (ptrdiff_t)bytes;
    const size_t rows = b->rows, y_pitch = b->y_pitch * bytes;
    for (size_t row = 0; row < rows; row++)
        for (size_t i = 0; i < width; i++)
            memcpy(y + row * y_pitch + i * bytes,
                   x + (ptrdiff_t)row * x_pitch + (ptrdiff_t)(i * bytes) * stride, bytes);
}

SPECIALIZED void copy_sized(size_t bytes, const block_copy *b, const char *x, char *y)
{
    if (b->width == 1)
        copy_elements(bytes, 1, 0, b, x, y);
    else if (b->width == 2)
        copy_elements(bytes, 2, b->stride, b, x, y);
    else if (b->width == 3)
        copy_elements(bytes, 3, b->stride, b, x, y);
    else if (b->width == 4)
        copy_elements(bytes, 4, b->stride, b, x, y);
    else if (b->stride == 0)
        copy_elements(bytes, b->width, 0, b, x, y);
    else if (b->stride == 2)
        copy_elements(bytes, b->width, 2, b, x, y);
    else
        copy_elements(bytes, b->width, b->stride, b, x, y);
}

void copy_block(const block_copy *b, size_t bytes, const void *x, void *y)
{
    if (b->stride == 1 && b->width > 4) {
        for (size_t row = 0; row < b->rows; row++)
            memcpy((char *)y + row * b->y_pitch * bytes,
                   (const char *)x + (ptrdiff_t)(row * bytes) * b->x_pitch, b->width * bytes);
    } else if (bytes == sizeof(uint32_t)) {
        copy_sized(sizeof(uint32_t), b, x, y);
    } else if (bytes == sizeof(uint64_t)) {
        copy_sized(sizeof(uint64_t), b, x, y);
    } else if (bytes == sizeof(uint16_t)) {
        copy_elements(sizeof(uint16_t), b->width, b->stride, b, x, y);
    } else {
        copy_sized(1, b, x, y);
    }
}

void gather_walk(const walk *k, size_t bytes, const void *x, size_t index, size_t count, void *y)
{
    if (!count)
        return;
    const size_t width = k->lengths[0];
    size_t position[MAX_WALK_RANK] = {0}, column = index % width, row = 0;
    index /= width;
    for (size_t axis = 1; index; index /= k->lengths[axis++]) {
        position[axis] = index % k->lengths[axis];
        row += position[axis] * k->strides[axis];
    }
    for (char *to = y;; column = 0) {
        block_copy b = {1, smaller(width - column, count), (ptrdiff_t)k->strides[0], 0, width};
        if (b.width == width && k->rank > 1) { /* whole rows, up to the end of the second axis */
            b.rows = k->lengths[1] - position[1];
            b.rows = b.rows * width <= count ? b.rows : count / width;
            b.x_pitch = (ptrdiff_t)k->strides[1];
        }
        copy_block(&b, bytes, (const char *)x + (ptrdiff_t)((row + column * k->strides[0]) * bytes),
                   to);
        to += b.rows * b.width * bytes;
        count -= b.rows * b.width;
        if (!count)
            return;
        position[1] += b.rows;
        row += b.rows * k->strides[1];
        for (size_t axis = 1; position[axis] == k->lengths[axis]; position[++axis]++) {
            row += k->strides[axis + 1] - position[axis] * k->strides[axis];
            position[axis] = 0;
        }
    }
}
