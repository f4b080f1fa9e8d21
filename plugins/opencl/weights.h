/* The layouts in which the products read their weights. */
#ifndef QRT_OPENCL_WEIGHTS_H
#define QRT_OPENCL_WEIGHTS_H

#include "support.h"

typedef struct weight_matrix {
    const void
        *elements; /* [depth, columns], or [columns, depth] if transposed; may be unaligned */
    size_t depth, columns;
    bool transposed;
} weight_matrix;

/* The words in a row of `depth` bytes, once it is padded to whole tiles. */
size_t padded_words(size_t depth);

/* INT8 weights as gemm_int8.cl describes them. `panels` starts as zeros. */
size_t panel_bytes(const weight_matrix *w);
void pack_panels(const weight_matrix *w, void *panels);

/* Transposed FP32 weights as [depth, columns]. */
void untranspose_floats(const weight_matrix *w, void *floats);

#endif
