/* Weight packing: the layouts in which the kernels read their weights. */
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
    size_t word_elements; /* input elements per 32-bit word: 4 for INT8, 1 for FP32 */
} weight_matrix;

/* Makes the `bytes` bytes at `w->elements` readable, since core may have left them in the model's
 * file. Free `*copy` when done with them, even after a failure. */
qrt_status matrix_read(weight_matrix *w, size_t bytes, void **copy, qrt_error *error);

/* The kernels use int8 only, so uint8 values and their zero points are shifted down by 128. */
static inline int32_t signed_zero_point(const qrt_quant *quant, size_t channel)
{
    const size_t index = quant->granularity == QRT_PER_CHANNEL ? channel : 0;
    return (quant->zero_points ? quant->zero_points[index] : 0) +
           (quant->type == QRT_U8 ? INT8_MIN : 0);
}

/* The quads (see arguments.h) in one tap, and in a whole column padded to whole tiles. */
size_t tap_quads(const weight_matrix *w);
size_t column_quads(const weight_matrix *w);

/* Packs the panels that product.cl describes. `panels` must be zeroed, with panel_bytes bytes. */
size_t panel_bytes(const weight_matrix *w);
void pack_panels(const weight_matrix *w, void *panels);

/* Copies a Linear's transposed FP32 weights as [depth, columns]. */
void untranspose_floats(const weight_matrix *w, void *floats);

/* Writes depthwise weights as floats [taps, groups], minus zero points. `quant` may be NULL. */
void pack_depthwise(const weight_matrix *w, const qrt_quant *quant, float *floats);

#endif
