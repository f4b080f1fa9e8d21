/* Quantizes the input of an INT8 GEMM or GEMV to int8, into the scratch of the first step that
 * needs it. Later steps that quantize the same tensor in the same way read that scratch. */
#ifndef QRT_OPENCL_OPS_QUANTIZED_H
#define QRT_OPENCL_OPS_QUANTIZED_H

#include "ops/step.h"

/* The index in step.derived that the quantizer uses. */
enum { PRE_SCALE };

typedef struct quantized {
    location words, x_params;
} quantized;

const char *quantized_claim(const qrt_quant *quant);

/* s->weights must be set. */
qrt_status quantized_prepare(preparation *p, step *s);

size_t quantized_scratch(const dispatch *d, const step *s);

/* Enqueues the quantization unless an earlier step did, and returns where the result is. */
qrt_status quantized_enqueue(dispatch *d, const step *s, quantized *made);

#endif
