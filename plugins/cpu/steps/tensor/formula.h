/* What an elementwise node computes, as one call on registers (see elements.h). */
#ifndef QRT_CPU_STEPS_TENSOR_FORMULA_H
#define QRT_CPU_STEPS_TENSOR_FORMULA_H

#include "kernels/tensors.h"
#include "lower.h"

enum { MAX_SOURCES = 3 };

typedef struct formula {
    enum {
        /* On floats: */
        FORMULA_UNARY,
        FORMULA_BINARY,
        FORMULA_AFFINE,
        FORMULA_TERNARY,
        FORMULA_LIBM,
        /* On integers: */
        FORMULA_INTEGER_UNARY,
        FORMULA_INTEGER_BINARY,
        FORMULA_INTEGER_SELECT,
        /* On either: */
        FORMULA_CLIP, /* to bounds that are read at run time */
        FORMULA_CAST
    } kind;
    unary_op unary;
    binary_op binary;
    ternary_op ternary;
    affine affine;
    float (*libm)(float x);
    size_t
        source_count;  /* how many of the node's inputs are read at run time; some may be absent */
    qrt_type from, to; /* of the first input and of the result */
} formula;

/* Fills in `f`, or returns why it cannot. */
const char *read_formula(const qrt_node *node, formula *f);

/* A stride is 1, or 0 to repeat one element. y may be an input only if the formula is on floats. */
void apply_formula(const formula *f, worker *w, const void *const x[MAX_SOURCES],
                   const size_t strides[MAX_SOURCES], size_t count, void *y);

/* Likewise for FORMULA_UNARY, FORMULA_BINARY and FORMULA_AFFINE, which cannot fail. */
void apply_vector_formula(const formula *f, const kernel_set *kernels,
                          const void *const x[MAX_SOURCES], const size_t strides[MAX_SOURCES],
                          size_t count, void *y);

#endif
