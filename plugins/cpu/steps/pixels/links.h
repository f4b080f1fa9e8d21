/* The inside of a tail (tail.h): a list of links, each of which is one call of a kernel.
 *
 * A link's result covers a range of the head's columns, which a Split or a Slice narrows. Each of
 * its columns depends on that column alone, so a tail can run on any block. */
#ifndef QRT_CPU_STEPS_PIXELS_LINKS_H
#define QRT_CPU_STEPS_PIXELS_LINKS_H

#include "steps/pixels/tail.h"
#include "steps/tensor/formula.h"

enum { TAIL_LINKS = 12, TAIL_REGISTERS = 4 };

typedef struct link_source {
    enum { FROM_NOWHERE, FROM_LINK, FROM_TENSOR, FROM_VECTOR, FROM_SAMPLES, FROM_RESIZE } kind;
    size_t link;
    const qrt_operand *operand;
    slot_id slot;           /* of a tensor, or of a row for each sample */
    const qrt_node *resize; /* a nearest Resize of `operand`, which is never stored */
    slot_id list;           /* of the pixels that it takes */
    const float *vector;    /* a constant, with an element for each column */
} link_source;

/* The stages of channel_copy, in order. */
typedef enum link_stage {
    STAGE_NONE,
    STAGE_SCALE,
    STAGE_SHIFT,
    STAGE_SLOPE,
    STAGE_CLAMP,
    STAGE_QDQ,
    STAGE_FORMULA /* not a stage: the link calls the formula's own kernel instead */
} link_stage;

enum { SOURCE_X, SOURCE_SCALES, SOURCE_SHIFTS, SOURCE_SLOPES, LINK_SOURCES };
enum { SOURCE_SECOND = SOURCE_SCALES }; /* of a binary formula */

typedef struct tail_link {
    link_stage stage; /* the last that it has */
    link_source sources[LINK_SOURCES];
    channel_copy copy; /* only the numbers are set */
    formula formula;

    const qrt_operand *result;
    size_t first, width;  /* among the head's columns */
    size_t float_readers; /* of the result, outside the tail */

    size_t last_use; /* the last link that reads its memory, or 0 */
    size_t register_index;
    step_output output;
    size_t extra_count;
    step_output *extras; /* the quantized forms that `output` does not write */
} tail_link;

/* Link 0 is the head's result. */
struct tail {
    head head;
    size_t node_count, length;
    const qrt_node *resize; /* while matching: one whose output the next node reads */
    bool has_samples;       /* a source is FROM_SAMPLES */
    bool is_one_pass;       /* no result is read again, so a block may have any number of rows */
    tail_link links[TAIL_LINKS];
};

/* Fills in everything but the slots, the vectors and the outputs. Changes nothing in `l`. */
void match_tail(const lowering *l, head h, tail *t);

#endif
