/* A strided iterator: maps the elements of a dense result, in order, to those of an input. */
#ifndef QRT_CPU_STEPS_TENSOR_WALK_H
#define QRT_CPU_STEPS_TENSOR_WALK_H

#include "lower.h"

/* The result's axes, innermost first, with the input's stride along each. */
typedef struct walk {
    size_t rank;
    size_t lengths[QRT_MAX_RANK], strides[QRT_MAX_RANK];
} walk;

#define START_OF_WALK ((walk){.lengths = {1}})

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

/* Finds the input offset for the result's `index`. Returns the elements left in its row. */
static inline size_t locate(const walk *k, size_t index, size_t *offset)
{
    const size_t rest = k->lengths[0] - index % k->lengths[0];
    *offset = 0;
    for (size_t axis = 0; axis < k->rank; index /= k->lengths[axis++])
        *offset += index % k->lengths[axis] * k->strides[axis];
    return rest;
}

/* Copies to `y` the input's elements for `count` of the result's, from `index` on. */
void gather_walk(const walk *k, const float *x, size_t index, size_t count, float *y);

/* Like gather_walk for the whole result, dividing the work among the threads. */
void copy_walk(worker *w, const walk *k, const float *x, size_t count, float *y);

#endif
