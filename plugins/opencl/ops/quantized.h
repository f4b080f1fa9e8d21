/* The input of an integer product as signed bytes, in the scratch of the first step that needs
 * them. Later steps that quantize that tensor alike read them there. */
#ifndef QRT_OPENCL_OPS_QUANTIZED_H
#define QRT_OPENCL_OPS_QUANTIZED_H

#include "ops/step.h"

/* The derived constant that this takes from a product's. */
enum { PRE_SCALE };

typedef struct quantized {
    location words, mappings;
} quantized;

const char *quantized_claim(const qrt_quant *quant);

/* The step has its `weights`. */
qrt_status quantized_prepare(preparation *p, step *s);

size_t quantized_scratch(const dispatch *d, const step *s);

/* Quantizes, unless an earlier step has. */
qrt_status quantized_enqueue(dispatch *d, const step *s, quantized *made);

#endif
