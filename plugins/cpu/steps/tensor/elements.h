/* Arithmetic on elements that are not FP32.
 *
 * In a "register", which is an array in scratch memory, int32 and int64 elements are held as int64.
 * FP32, 8-bit and bool elements are held as floats, which the vector kernels can then work on. So
 * are FP16 and FP64 elements, but only on their way to or from FP32. */
#ifndef QRT_CPU_STEPS_TENSOR_ELEMENTS_H
#define QRT_CPU_STEPS_TENSOR_ELEMENTS_H

#include "lower.h"

static inline bool fits_register(const qrt_operand *x)
{
    return x->type == QRT_F32 || x->type == QRT_BOOL || is_byte(x) || is_index_type(x);
}

/* Whether elements of the type look the same in a register as in a tensor. */
static inline bool is_register_type(qrt_type type)
{
    return type == QRT_F32 || type == QRT_I64;
}

/* Convert between a tensor's elements and a register's, for the other types. */
void load_register(qrt_type type, const void *restrict x, size_t count, void *restrict y);
void store_register(qrt_type type, const void *restrict x, size_t count, void *restrict y);

/* Cast, between registers. A float is truncated and saturates; an integer wraps around. */
void cast_register(qrt_type from, qrt_type to, const void *restrict x, size_t count,
                   void *restrict y);

/* Like the kernel `binary`, with wrapping arithmetic. A comparison gives floats, and otherwise y
 * may be an input. Returns false after a division by zero. */
bool integer_binary(binary_op op, const int64_t *a, size_t a_stride, const int64_t *b,
                    size_t b_stride, size_t count, void *y);

/* For UNARY_ABS, UNARY_RELU and UNARY_SIGN. UNARY_NONE stands for Neg. */
void integer_unary(unary_op op, const int64_t *x, size_t count, int64_t *y);

/* Where. x[0], the condition, holds floats. */
void select_integers(const void *const x[3], const size_t strides[3], size_t count, int64_t *y);

/* Wraps each number around to the range of int32. */
void wrap_to_int32(int64_t *x, size_t count);

#endif
