/* A walk is a strided iteration: it visits a shape in row-major order, with strides for several
 * tensors. Broadcasting, transposing, slicing and reducing are each a choice of strides. */
#ifndef QRT_OPENCL_WALK_H
#define QRT_OPENCL_WALK_H

#include "ops/step.h"

typedef struct walk {
    size_t rank;
    size_t extents[MAX_AXES];
    int64_t strides[SPACE_TENSORS][MAX_AXES]; /* in elements */
} walk;

/* The strides of an operand as it broadcasts to `rank` axes: 0 on those that it lacks, or where its
 * extent is 1. */
void broadcast_strides(const dispatch *d, const qrt_operand *operand, size_t rank,
                       int64_t *strides);

/* Returns a walk over the shape of `operand`, with that operand as tensor 0. */
walk walk_over(const dispatch *d, const qrt_operand *operand);

/* Converts a walk for a kernel, merging axes where possible since each costs a division. */
index_space walk_space(const walk *w);

/* Prepare and enqueue the elementwise kernel. Tensor 0 is the output. */
qrt_status walk_prepare(preparation *p, step *s);
qrt_status walk_enqueue(dispatch *d, const walk *w, unsigned operation,
                        const qrt_type types[SPACE_TENSORS], const location tensors[SPACE_TENSORS]);

/* Copies tensor 1 to tensor 0. Both have the type of the step's first input. */
qrt_status walk_copy(dispatch *d, const step *s, const walk *w, location to, location from);

#endif
