/* Builds an instruction set's kernels from the generic code. Include its isa.h and a vector.h
 * first. */
#ifndef QRT_CPU_KERNEL_SET_H
#define QRT_CPU_KERNEL_SET_H

#include "kernels/generic/attention.h"
#include "kernels/generic/epilogue.h"
#include "kernels/generic/rows.h"

const kernel_set KERNELS = {
    .tiles = &TILES,
    .fast_words = FAST_WORDS,
    .finish = finish,
    .attend = attend,
    .attention_bytes = attention_bytes,
    .quantize = quantize,
    .normalize = normalize,
    .softmax = softmax,
    .unary = unary,
    .binary = binary,
};

#endif
