/* What an elementwise node computes, as one call of a kernel on floats. The bytes of QuantizeLinear
 * and DequantizeLinear are whole floats here. */
#ifndef QRT_CPU_STEPS_TENSOR_FORMULA_H
#define QRT_CPU_STEPS_TENSOR_FORMULA_H

#include "lower.h"

typedef struct formula {
    enum { FORMULA_UNARY, FORMULA_BINARY, FORMULA_RAMP } kind;
    unary_op unary;
    binary_op binary;
    ramp ramp;
} formula;

/* NULL, or why the node has none. Only the binary kind reads the node's second input at run time.
 */
const char *read_formula(const qrt_node *node, formula *f);

#endif
