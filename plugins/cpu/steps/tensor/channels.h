/* A step that takes runs of channels from one or more tensors, pixel by pixel, and passes them
 * through a tail (steps/pixels/tail.h). */
#ifndef QRT_CPU_STEPS_TENSOR_CHANNELS_H
#define QRT_CPU_STEPS_TENSOR_CHANNELS_H

#include "lower.h"

typedef struct channel_run {
    const qrt_operand *x;
    size_t first, count; /* among the channels of x */
    size_t column;       /* the first channel in the result */
} channel_run;

/* Adds a step that writes `y`, an output of the next node. A node gets one step per output, with
 * `ends_node` set for the last. Columns that no run covers must have been written already. */
bool lower_channels(lowering *l, const channel_run *runs, size_t count, const qrt_operand *y,
                    bool ends_node, const char *kernel);

/* Whether an output of a Slice or a Split is a range of its input's channels. If so, sets `run`. */
bool slices_channels(const qrt_node *node, size_t output, channel_run *run);

/* Whether the next `count` elementwise nodes are better run by lower_lone_tail, which adds
 * such a step for them and perhaps for more. */
bool prefers_lone_tail(const lowering *l, size_t count);
bool lower_lone_tail(lowering *l);

#endif
