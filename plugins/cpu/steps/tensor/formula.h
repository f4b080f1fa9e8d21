/* What an elementwise node computes, as one call of an FP32 kernel. The 8-bit integers of
 * QuantizeLinear and DequantizeLinear are represented as floats here. */
#ifndef QRT_CPU_STEPS_TENSOR_FORMULA_H
#define QRT_CPU_STEPS_TENSOR_FORMULA_H

#include "lower.h"

typedef struct formula {
    enum { FORMULA_UNARY, FORMULA_BINARY, FORMULA_AFFINE } kind;
    unary_op unary;
    binary_op binary;
    affine affine;
} formula;

/* Fills in `f`, or returns why it cannot. Only FORMULA_BINARY reads a second input at run time. */
const char *read_formula(const qrt_node *node, formula *f);

#endif
