/* From a partition's nodes to a program's steps.
 *
 * A float tensor can exist as floats, as the codes that an INT8 Linear reads, or as both. Its
 * producer writes whichever forms have readers; codes that the producer cannot write get a step of
 * their own. A function that allocates gives NULL or false when memory runs out. */
#ifndef QRT_CPU_LOWER_H
#define QRT_CPU_LOWER_H

#include "operands.h"
#include "program.h"

/* One way of quantizing one buffer. */
typedef struct coding {
    const qrt_quant *quant;
    size_t width;
    qrt_dim count;
    bool dense; /* its rows have no gaps between them */
    /* NULL, or the Concat's codes of which these are the columns from `column` on. */
    struct coding *within;
    size_t column;
    slot_id slot; /* 0 until a step writes it */
    quantizer quantizer;
} coding;

typedef struct demand {
    bool values;
    slot_id slot;  /* of the floats */
    coding first;  /* what the first INT8 reader wants; `quant` is NULL if there is none */
    coding latest; /* what a step last made for a reader that `first` did not serve */
} demand;

typedef struct lowering {
    program *program;
    size_t node;     /* the next to be lowered */
    demand *demands; /* by buffer */
    struct product *first_product, *last_product;
    struct convolution *first_convolution, *last_convolution;
    struct row_step *adoptable; /* see row_step.h; NULL unless it is the latest step */
    bool exhausted; /* some allocation has failed, and the program will be thrown away */
} lowering;

typedef struct op_lowering {
    const char *op;
    /* NULL to take the node, or why not. */
    const char *(*claim)(const qrt_node *node);
    /* Adds the steps for the node, and perhaps for some that follow it. */
    bool (*lower)(lowering *l, const qrt_node *node);
    bool reads_annotations; /* if not, nodes that have any are declined */
} op_lowering;

/* Zeroed memory that lasts as long as the program. */
void *lower_alloc(lowering *l, size_t bytes);

/* A padded copy of `count` floats, which may be unaligned; with none, all are `absent`. */
float *lower_floats(lowering *l, const void *from, size_t count, float absent);

/* Lets the output overwrite `input`, which is as large, if no later node reads that. It is then
 * already in the cache of the thread that writes it. Call it before lower_output. */
void lower_in_place(lowering *l, const qrt_operand *input, const qrt_operand *output);

/* The same for the codes of an input, which lower_quantized has given, and those of the output. */
void lower_quantized_in_place(lowering *l, const qrt_operand *input, const qrt_operand *output);

/* The codes that `reader` wants of an annotated input, before they have a slot. */
coding coding_for(const qrt_node *reader, const qrt_operand *input);

/* The following three record that the step about to be added uses a slot. */

/* An operand's elements, aligned. Slot 0 for a NULL operand. */
slot_id lower_values(lowering *l, const qrt_operand *operand);

/* An annotated input's codes. May add a step, so call it before the other two. */
coding lower_quantized(lowering *l, const qrt_operand *input);

/* The wanted forms of an output whose producer writes rows of `width`. Only one that has
 * `whole_rows` at hand can give them scales of their own. */
step_output lower_output(lowering *l, const qrt_operand *output, size_t width, bool whole_rows);

/* Records that the step about to be added also uses a slot, or slot 0, of the one before. */
void lower_prolong(lowering *l, slot_id id);

/* A slot that the latest step writes, for the one about to be added. */
slot_id lower_handover(lowering *l, slot s);

/* Adds a step that stands for the next `node_count` nodes. */
void lower_step(lowering *l, step s);

/* Adds a step for one FP32 node that needs no scratch. */
void lower_fp32_step(lowering *l, void (*run)(const step *, worker *), const void *data,
                     const char *kernel);

/* The elements in the axes from `axis` up to `end`. */
static inline size_t elements_in(const worker *w, const qrt_operand *x, size_t axis, size_t end)
{
    size_t count = 1;
    for (; axis < end; axis++)
        count *= extent(w, x->dims[axis]);
    return count;
}

/* Whether no node after `node` reads the operand, and no caller. */
bool dies_at(const lowering *l, const qrt_operand *operand, size_t node);

/* The extent of the last axis, or 0 if there is none or it is not fixed. */
static inline size_t fixed_width(const qrt_operand *x)
{
    return x->rank && x->shape[x->rank - 1] > 0 ? (size_t)x->shape[x->rank - 1] : 0;
}

static inline int32_t zero_point_at(const qrt_quant *quant, size_t index)
{
    return quant->zero_points ? quant->zero_points[index] : 0;
}

/* The zero point of an activation's codes. */
static inline int32_t quantized_zero_point(const qrt_quant *quant)
{
    return zero_point_at(quant, 0) + (quant->type == QRT_I8 ? SIGNED_QUANTIZED_OFFSET : 0);
}

/* The fixed part of an activation's scale. */
static inline float fixed_scale(const qrt_quant *quant)
{
    return quant->scales ? quant->scales[0] : 1;
}

#endif
