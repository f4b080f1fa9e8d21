/* Steps that can write any range of their result's elements, of any type. These are the ops that
 * only move data.
 *
 * A maker runs within a work item, so it may read parameters such as pads from its node's inputs,
 * whether or not they are constants. The result's shape is always known from the extents. */
#ifndef QRT_CPU_STEPS_TENSOR_RANGE_STEP_H
#define QRT_CPU_STEPS_TENSOR_RANGE_STEP_H

#include "lower.h"

typedef struct range_step range_step;

/* Writes elements [first, end) of the result to the start of `y`. The range is not empty. */
typedef void range_maker(const range_step *s, worker *w, size_t first, size_t end, char *y);

struct range_step {
    range_maker *make;
    const qrt_node *node;
    const qrt_operand *y;
    size_t output; /* the index of `y` among the node's outputs */
    size_t bytes;  /* of an element */
    size_t axis;   /* the attribute, from the front; 0 if the node has none */
    step_output stored;
    slot_id inputs[];
};

/* Adds the step for one output of the next node. Call it for each output in turn. */
bool lower_range_step(lowering *l, const qrt_node *node, size_t output, range_maker *make,
                      const char *kernel);

static inline const void *input_data(const range_step *s, const worker *w, size_t index)
{
    return w->addresses[s->inputs[index]];
}

/* Element `i` of an int64 or int32 input, or `absent` if the node lacks that input. */
static inline int64_t input_integer(const range_step *s, const worker *w, size_t index, size_t i,
                                    int64_t absent)
{
    const qrt_operand *list = qrt_node_input(s->node, index);
    return list ? index_at(input_data(s, w, index), list->type, i) : absent;
}

#endif
