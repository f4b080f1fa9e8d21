/* A tail is the nodes after a step's own that work on each pixel alone: elementwise ops, QDQ pairs,
 * and Splits and Slices of the channels. The step, which is the tail's "head", passes each block of
 * its results through them while the block is in the L1 cache. Only the results that later steps
 * read are stored, each in every form that has a reader. */
#ifndef QRT_CPU_STEPS_PIXELS_TAIL_H
#define QRT_CPU_STEPS_PIXELS_TAIL_H

#include "kernels/windows.h"
#include "lower.h"

typedef struct tail tail;

/* The most elements in a block that the head keeps on its stack. */
enum { TAIL_BLOCK = 1536 };

typedef float block_memory[TAIL_BLOCK] __attribute__((aligned(CACHE_LINE)));

/* Part of the head's result. It has at most TAIL_BLOCK columns. */
typedef struct tail_block {
    size_t row, rows, column, columns;
} tail_block;

/* How the head's result is stored. */
typedef enum head_kind {
    HEAD_STORES, /* the head writes one step_output, and the tail any other forms */
    HEAD_PASSES, /* the tail writes every form */
    HEAD_IS_READ /* the result is an earlier step's, and nothing is written */
} head_kind;

typedef struct head {
    head_kind kind;
    const qrt_operand *y;
    size_t width;
    size_t next_node; /* the first node that the tail may take, or SIZE_MAX */
    bool whole_rows;  /* every block has all the columns */
} head;

/* What a tail would do, for choosing between it and another kind of step. */
typedef struct tail_summary {
    size_t nodes;
    bool follows_channels; /* an operand is a vector, or has a row for each sample */
    bool feeds_images;     /* a result is quantized for a Conv or a pool */
    bool misses_a_form;    /* a later step will have to quantize a result */
} tail_summary;

tail_summary summarize_tail(const lowering *l, head h);

/* Makes the longest tail. Call it where lower_output would be called. */
const tail *lower_tail(lowering *l, head h);

/* Like lower_output, for the next node's only output. Sets `*made` to NULL if a tail would have
 * nothing to do. Otherwise the result may have no slots at all. */
step_output lower_output_and_tail(lowering *l, const qrt_operand *y, const tail **made);

/* The number of nodes that the tail covers. `t` may be NULL. */
size_t tail_nodes(const tail *t);

/* Whether any result is stored as FP32. `t` may be NULL. */
bool tail_stores_floats(const tail *t);

/* `x` holds the block. */
void run_tail(const tail *t, const worker *w, float_rows x, const tail_block *b);

/* Collects a Conv's results until they fill a block, since a narrow layer finishes few at a time.
 */
typedef struct tail_queue {
    const tail *tail; /* or NULL */
    const worker *worker;
    tail_block waiting;
    float_rows x;
    block_memory unstored;
} tail_queue;

static inline void start_tail_queue(tail_queue *q, const tail *t, const worker *w)
{
    q->tail = t;
    q->worker = w;
    q->waiting = (tail_block){0};
}

/* Applies a Conv's epilogue to a block of sums, and queues the results for the tail, if any. */
void finish_with_tail(tail_queue *q, const window_epilogue *e, const int32_t *sums,
                      const tail_block *b);

/* Runs the tail on what is queued. Call it before the end of each item of work. */
void flush_tail(tail_queue *q);

#endif
