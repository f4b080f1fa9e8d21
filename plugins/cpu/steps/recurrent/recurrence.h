/* A Recurrence step. kernels/cells.h describes a time step's phases and their columns.
 *
 * The weights of a phase are packed as strips, each a B operand of the micro-kernel over the whole
 * depth. Quantized weights are stored as int8. Padding is zero. */
#ifndef QRT_CPU_STEPS_RECURRENT_RECURRENCE_H
#define QRT_CPU_STEPS_RECURRENT_RECURRENCE_H

#include "kernels/cells.h"
#include "lower.h"

enum { MOST_DIRECTIONS = 2, MOST_PHASES = 2 };

typedef struct phase {
    cell_phase cell;
    size_t strips;
    char *weights;
} phase;

typedef struct recurrence {
    size_t size, gates, directions, phase_count;
    bool reversed, batch_first; /* the second of two directions is always reversed */
    qrt_dim time, batch;
    tile_kind kind;
    size_t steps, step_depth, strip_bytes; /* as in steps/linear/gemm.h */
    phase phases[MOST_DIRECTIONS][MOST_PHASES];
    slot_id x, lengths, first_h, first_c, last_h, last_c;
    slot_id states; /* a record of state_bytes for each direction of each sample */
    step_output y;
} recurrence;

/* pack.c: sets the weights, offsets, scales and shifts of every phase. */
bool pack_recurrence(lowering *l, recurrence *p, const qrt_operand *weight);

/* run.c: two steps. The first has work only if several threads will share a sequence. */
size_t state_bytes(const recurrence *p);
void start_recurrence(const step *s, worker *w);
void run_recurrence(const step *s, worker *w);
size_t recurrence_scratch(const step *s, const kernel_set *kernels, const int64_t *capacity);

#endif
