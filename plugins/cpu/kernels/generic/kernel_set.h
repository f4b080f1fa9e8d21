/* Builds an instruction set's kernels from the generic code. Include its isa.h and a vector.h
 * first. */
#ifndef QRT_CPU_KERNEL_SET_H
#define QRT_CPU_KERNEL_SET_H

#include "kernels/generic/attention_direct.h"
#include "kernels/generic/attention_floats.h"
#include "kernels/generic/attention_int16.h"
#include "kernels/generic/epilogue.h"
#include "kernels/generic/rows.h"
#include "kernels/generic/summaries.h"
#include "kernels/windows.h"

static void attend(const attention_head *head, void *scratch)
{
    if (FAST_WORDS && head->relaxed && head->keys <= MOST_WORD_KEYS)
        attend_in_words(head, scratch);
    else
        attend_in_floats(head, scratch);
}

const kernel_set KERNELS = {
    .tiles = &TILES,
    .windows = &WINDOWS,
    .fast_words = FAST_WORDS,
    .anticipate = anticipate,
    .finish = finish,
    .correct = correct,
    .sum_codes = sum_codes,
    .attend = attend,
    .attention_bytes = attention_bytes,
    .attend_directly = attend_directly,
    .direct_bytes = direct_bytes,
    .summarize = summarize,
    .merge_summaries = merge_summaries,
    .quantize = quantize,
    .to_words = to_words,
    .normalize = normalize,
    .softmax = softmax,
    .log_softmax = log_softmax,
    .transpose = transpose_matrix,
    .sum = sum_row,
    .range = range_of,
    .ramp = apply_ramp,
    .unary = unary,
    .binary = binary,
};

#endif
