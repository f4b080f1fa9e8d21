/* Consecutive elementwise nodes with outputs of one size are one step: a chain, with a link per
 * node. A chunk of elements passes through all the links in registers (see elements.h) that stay in
 * the L1 cache, and only results that are read outside the chain are stored. */
#ifndef QRT_CPU_STEPS_TENSOR_CHAIN_H
#define QRT_CPU_STEPS_TENSOR_CHAIN_H

#include "steps/tensor/formula.h"

enum { MAX_LINKS = 24 };

typedef struct source {
    const qrt_operand *operand; /* NULL if the input is absent */
    int link;                   /* the link that computes it, or -1 */
    slot_id slot;               /* used if `link` is -1 */
    int broadcast;              /* its index among the chain's sources that may broadcast, or -1 */
} source;

typedef struct chain_link {
    formula formula;
    source sources[MAX_SOURCES];
    const qrt_operand *result;
    slot_id stored; /* where the result is stored, or 0 */
    size_t register_index;
} chain_link;

typedef struct chain {
    size_t length, register_count, broadcast_count;
    chain_link links[MAX_LINKS];
    step_output output; /* the last link's, if it is quantized */
} chain;

void run_chain(const step *s, worker *w);
size_t chain_scratch(const step *s, const kernel_set *kernels, const int64_t *capacity);

/* Adds a chain in which `first` computes the next node, and which goes on through the elementwise
 * nodes after it. Set the link's formula, and each source's operand and slot. */
bool lower_chain_from(lowering *l, const chain_link *first, const char *kernel);

#endif
