/* The layouts in which the products read their weights. */
#ifndef QRT_OPENCL_WEIGHTS_H
#define QRT_OPENCL_WEIGHTS_H

#include "support.h"

/* A Linear's weights have one group and one tap. */
typedef struct weight_matrix {
    /* [depth, columns] or, if transposed, [groups, columns, depth, taps]. May be unaligned. */
    const void *elements;
    qrt_type type;
    size_t groups, columns, depth, taps;
    bool transposed;
    size_t word_elements; /* of the x that they meet: four bytes, or one float */
} weight_matrix;

/* The kernels have signed bytes alone, so unsigned ones move down by 128 with their zero point. */
static inline int32_t signed_zero_point(const qrt_quant *quant, size_t channel)
{
    const size_t index = quant->granularity == QRT_PER_CHANNEL ? channel : 0;
    return (quant->zero_points ? quant->zero_points[index] : 0) +
           (quant->type == QRT_U8 ? INT8_MIN : 0);
}

/* The quads that one tap of a column meets, and those of the whole column, in whole tiles. */
size_t tap_quads(const weight_matrix *w);
size_t column_quads(const weight_matrix *w);

/* As product.cl describes them. `panels` starts as zeros. */
size_t panel_bytes(const weight_matrix *w);
void pack_panels(const weight_matrix *w, void *panels);

/* Transposed FP32 weights of a Linear as [depth, columns]. */
void untranspose_floats(const weight_matrix *w, void *floats);

/* A depthwise Conv's as floats [taps, groups], less their zero points. `quant` may be NULL. */
void spread_taps(const weight_matrix *w, const qrt_quant *quant, float *floats);

#endif
