/* Steps that compute their result one whole row at a time, and so can also quantize it per row.
 *
 * A row step may be fused into the next step if that is its only reader. In a run with few rows the
 * row step then does nothing, and each of the reader's threads computes all the rows privately,
 * which is faster than waiting for the other threads and fetching their rows. */
#ifndef QRT_CPU_ROW_STEP_H
#define QRT_CPU_ROW_STEP_H

#include "lower.h"

enum { ROW_SOURCES = 2 };

/* Must be the first member of the step's data. */
typedef struct row_step row_step;
struct row_step {
    /* Computes one FP32 row. NULL if the rows are those of sources[0] and only need quantizing. */
    void (*make_row)(const row_step *s, worker *w, size_t row, float *y);
    slot_id sources[ROW_SOURCES]; /* every slot that it reads; all 0 to forbid fusing */
    qrt_dim count;
    step_output output;
    size_t fused_rows; /* with up to this many rows, the reader computes them */
};

/* Adds the step: for the next node, or to prepare that node's input if `kernel` is NULL. */
void add_row_step(lowering *l, row_step *s, const char *kernel);

/* Sets s->count and s->output, and adds the step. */
void lower_row_step(lowering *l, row_step *s, const qrt_operand *output, size_t width,
                    const char *kernel);

/* Quantizes consecutive FP32 rows into the sink. */
void quantize_rows(const worker *w, sink to, const float *y, size_t row, size_t rows);

/* Fuses l->fusable, whose output must have only one form, into the step about to be added. */
const row_step *fuse_row_step(lowering *l);

/* Computes and returns the first `rows` rows. `memory` is aligned, and of size fused_bytes. */
const void *make_fused_rows(const row_step *s, worker *w, size_t rows, void *memory);
size_t fused_bytes(const row_step *s);

#endif
