/* A walk visits every index of a shape in row-major order, and follows it through several tensors
 * by their strides. Broadcasting, transposing, slicing and reducing are each a choice of strides.
 */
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

/* Over the shape of `operand`, which is also tensor 0. */
walk walk_over(const dispatch *d, const qrt_operand *operand);

/* The same walk in as few axes as can be, since each costs a kernel a division. */
index_space walk_space(const walk *w);

/* The elementwise kernel, which these ops share. Tensor 0 is the result. */
qrt_status walk_prepare(preparation *p, step *s);
qrt_status walk_enqueue(dispatch *d, const walk *w, unsigned operation,
                        const qrt_type types[SPACE_TENSORS], const location tensors[SPACE_TENSORS]);

/* From tensor 1 to tensor 0, which both have the type of the step's first input. */
qrt_status walk_copy(dispatch *d, const step *s, const walk *w, location to, location from);

#endif
