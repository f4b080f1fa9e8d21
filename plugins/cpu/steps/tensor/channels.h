/* A step that copies runs of channels from one or more tensors, pixel by pixel. It also fuses any
 * following nodes that only scale, shift and clip each channel. */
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

/* Whether lower_channel_scaling, which adds such a step, covers exactly the next `count` nodes. */
bool only_scales_channels(const lowering *l, size_t count);
bool lower_channel_scaling(lowering *l);

#endif
