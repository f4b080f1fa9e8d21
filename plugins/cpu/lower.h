/* Lowering: turns a partition's nodes into a program's steps.
 *
 * A float tensor may be stored as FP32, in the quantized forms that INT8 layers read, or both. The
 * tensor's producer writes each form that has a reader. If the producer cannot, it writes FP32 and
 * a later step quantizes. A function that allocates returns NULL or false when memory runs out. */
#ifndef QRT_CPU_LOWER_H
#define QRT_CPU_LOWER_H

#include "operands.h"
#include "program.h"
#include "weight_reader.h"

/* The quantized copy of a buffer, under one set of quantization parameters. */
typedef struct quantized_form {
    const qrt_quant *quant;
    size_t width;
    qrt_dim count;
    bool dense;           /* rows are contiguous, with no padding between them */
    size_t first_channel; /* the index in `quant->pre_scale` of the first column */
    /* If not NULL, the values are stored inside this Concat output, starting at `column`. */
    struct quantized_form *within;
    size_t column;
    slot_id slot; /* 0 until a step writes it */
    quantizer quantizer;
    struct quantized_form *next; /* of the same buffer */
} quantized_form;

/* The forms in which a buffer is read. */
typedef struct demand {
    size_t float_readers; /* the node inputs and partition outputs that need FP32 */
    bool values;          /* a producer that writes only `first` must also write FP32 */
    slot_id slot;         /* of the FP32 form */
    quantized_form first; /* the head of the list; `quant` is NULL if the list is empty */
} demand;

typedef struct lowering {
    program *program;
    size_t node;     /* index of the next node to lower */
    demand *demands; /* by buffer */
    struct gemm *first_gemm, *last_gemm;
    struct convolution *first_convolution, *last_convolution;
    struct row_step *fusable; /* the latest step if it can be fused (row_step.h), or NULL */
    bool out_of_memory;       /* an allocation failed, so the program will be discarded */
    read_outcome *reading;
} lowering;

static inline weight_reader weight_reader_for(const lowering *l)
{
    return (weight_reader){.host = l->program->device->host, .outcome = l->reading};
}

typedef struct op_lowering {
    const char *op;
    /* Returns NULL to accept the node, or the reason for declining it. */
    const char *(*claim)(const qrt_node *node);
    /* Adds the steps for the node. They may also cover some of the nodes after it. */
    bool (*lower)(lowering *l, const qrt_node *node);
    bool reads_annotations; /* if false, nodes with a quantized input are declined */
} op_lowering;

/* Zeroed memory that lasts as long as the program. */
void *lower_alloc(lowering *l, size_t bytes);

/* Returns a padded copy (see kernels.h) of `count` floats, which may be unaligned. If `from` is
 * NULL, every element is `absent`. */
float *lower_floats(lowering *l, const void *from, size_t count, float absent);

/* Lets `output` overwrite `input` if they are the same size and no later node reads `input`. The
 * memory is then already in the writing thread's cache. Call before lower_output. */
void lower_in_place(lowering *l, const qrt_operand *input, const qrt_operand *output);

/* Like lower_in_place, for the quantized forms. Call lower_quantized on `input` first. */
void lower_quantized_in_place(lowering *l, const qrt_operand *input, const qrt_operand *output);

/* The next three functions also record that the step about to be added uses the slot. */

/* Returns the slot of an operand's aligned elements, or slot 0 for a NULL operand. */
slot_id lower_values(lowering *l, const qrt_operand *operand);

/* Returns an annotated input's quantized form. May add a step, so call it before the other two. */
quantized_form lower_quantized(lowering *l, const qrt_operand *input);

/* Returns the forms of `output` that have readers, for a producer of rows of `width` elements.
 * Per-row quantization is fused into the producer only if it computes `whole_rows`. */
step_output lower_output(lowering *l, const qrt_operand *output, size_t width, bool whole_rows);

/* Whether such a producer can write this form. */
bool can_write_form(const quantized_form *form, size_t width, bool whole_rows);

/* Returns an output that writes only this form. */
step_output lower_form(lowering *l, quantized_form *form);

/* Extends a slot's lifetime to the step about to be added. Ignores slot 0. */
void lower_keep_alive(lowering *l, slot_id id);

/* Adds a slot that the latest step writes and the step about to be added reads. */
slot_id lower_temporary(lowering *l, slot s);

/* Adds a step that computes the next `s.node_count` nodes. */
void lower_step(lowering *l, step s);

/* Adds a step that covers no node, when the step about to be added has already used some slots. */
void lower_earlier_step(lowering *l, step s);

/* Adds a step for one FP32 node that needs no scratch. */
void lower_fp32_step(lowering *l, void (*run)(const step *, worker *), const void *data,
                     const char *kernel);

/* Adds a step for one node, whose work and precision are those of `x`. */
static inline void lower_sized_step(lowering *l, step s, const qrt_operand *x)
{
    s.sized_by = x;
    s.node_count = 1;
    s.precision = precision_of(x);
    lower_step(l, s);
}

/* The product of the extents of axes [axis, end). */
static inline size_t elements_in(const worker *w, const qrt_operand *x, size_t axis, size_t end)
{
    size_t count = 1;
    for (; axis < end; axis++)
        count *= extent(w, x->dims[axis]);
    return count;
}

/* Whether the operand is internal to the partition and `node` is its last reader. */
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

/* An activation's zero point, shifted into 0..255 like its quantized values. */
static inline int32_t quantized_zero_point(const qrt_quant *quant)
{
    return zero_point_at(quant, 0) + (quant->type == QRT_I8 ? SIGNED_QUANTIZED_OFFSET : 0);
}

/* An activation's static scale, or 1 if the scale is computed at run time. */
static inline float fixed_scale(const qrt_quant *quant)
{
    return quant->scales ? quant->scales[0] : 1;
}

#endif
