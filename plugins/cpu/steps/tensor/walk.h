/* A strided iterator: maps the elements of a dense result, in order, to those of an input. */
#ifndef QRT_CPU_STEPS_TENSOR_WALK_H
#define QRT_CPU_STEPS_TENSOR_WALK_H

#include "lower.h"

enum { MAX_WALK_RANK = 2 * QRT_MAX_RANK }; /* Tile has two axes for each of its input's */

/* The result's axes, innermost first, with the input's stride along each. Strides and offsets are
 * in elements, and negative ones wrap around. */
typedef struct walk {
    size_t rank;
    size_t lengths[MAX_WALK_RANK], strides[MAX_WALK_RANK];
} walk;

static inline void start_walk(walk *k)
{
    k->rank = k->strides[0] = 0;
    k->lengths[0] = 1;
}

/* Adds an outer axis, merging it with the previous axis if the two are contiguous. */
static inline void add_axis(walk *k, size_t length, size_t stride)
{
    if (length == 1)
        return;
    const size_t last = k->rank - 1;
    if (k->rank && stride == k->strides[last] * k->lengths[last]) {
        k->lengths[last] *= length;
        return;
    }
    k->lengths[k->rank] = length;
    k->strides[k->rank++] = stride;
}

/* The input's offset for the result's `index`. */
static inline size_t locate(const walk *k, size_t index)
{
    size_t offset = 0;
    for (size_t axis = 0; index && axis < k->rank; index /= k->lengths[axis++])
        offset += index % k->lengths[axis] * k->strides[axis];
    return offset;
}

/* Sets `k` to the walk that broadcasts x to the shape of y. */
void broadcast_walk(walk *k, const qrt_operand *x, const qrt_operand *y, const worker *w);

/* Copies to `y` the input's elements, of `bytes` each, for `count` of the result's from `index`. */
void gather_walk(const walk *k, size_t bytes, const void *x, size_t index, size_t count, void *y);

/* Rows of elements to copy. The distances are in elements, and each row is dense in y. */
typedef struct block_copy {
    size_t rows, width;
    ptrdiff_t stride, x_pitch; /* in x: along a row, and from row to row. Either may be 0 */
    size_t y_pitch;
} block_copy;

void copy_block(const block_copy *b, size_t bytes, const void *x, void *y);

#endif
