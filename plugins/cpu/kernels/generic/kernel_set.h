/* Defines an instruction set's kernel_set. Include its isa.h and a vector.h first. */
#ifndef QRT_CPU_KERNEL_SET_H
#define QRT_CPU_KERNEL_SET_H

#include "kernels/cells.h"
#include "kernels/generic/attention_direct.h"
#include "kernels/generic/attention_floats.h"
#include "kernels/generic/attention_relaxed.h"
#include "kernels/generic/elementwise.h"
#include "kernels/generic/epilogue.h"
#include "kernels/generic/rows.h"
#include "kernels/generic/sampling_set.h"
#include "kernels/generic/softmax_stats.h"
#include "kernels/tensors.h"
#include "kernels/windows.h"

static void attend(const attention_head *head, void *scratch)
{
    if (FAST_INT16 && head->relaxed && gains_from_integers(head))
        attend_in_integers(head, scratch);
    else
        attend_in_floats(head, scratch);
}

const kernel_set KERNELS = {
    .cells = &CELLS,
    .tensors = &TENSORS,
    .tiles = &TILES,
    .windows = &WINDOWS,
    .fast_int16 = FAST_INT16,
    .sampling = &sampling_set,
    .prefetch_epilogue = prefetch_epilogue,
    .finish = finish,
#ifdef FINISH_AND_MULTIPLY
    .finish_and_multiply = FINISH_AND_MULTIPLY,
#endif
    .correct_sums = correct_sums,
    .sum_quantized = sum_quantized,
    .attend = attend,
    .attention_bytes = attention_bytes,
    .attend_directly = attend_directly,
    .direct_bytes = direct_bytes,
    .compute_stats = compute_stats,
    .merge_stats = merge_stats,
    .quantize = quantize,
    .quantize_matrix = quantize_matrix,
    .to_int16 = to_int16,
    .normalize = normalize,
    .softmax = softmax,
    .log_softmax = log_softmax,
    .transpose = transpose_matrix,
    .range = range_of,
    .affine = apply_affine,
    .unary = unary,
    .binary = binary,
};

#endif
