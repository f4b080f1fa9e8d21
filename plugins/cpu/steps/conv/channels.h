/* A step that takes runs of channels from one tensor or several, pixel by pixel. On the way it does
 * the work of any nodes that follow and only scale, shift and clip each channel. */
#ifndef QRT_CPU_STEPS_CONV_CHANNELS_H
#define QRT_CPU_STEPS_CONV_CHANNELS_H

#include "lower.h"

typedef struct channel_run {
    const qrt_operand *x;
    size_t first, count; /* among the channels of x */
    size_t column;       /* among the result's */
} channel_run;

/* Makes `y`, an output of the next node. A node with several has a step for each, and `ends_node`
 * for the last. Columns that no run covers have been written already. */
bool lower_channels(lowering *l, const channel_run *runs, size_t count, const qrt_operand *y,
                    bool ends_node, const char *kernel);

/* Whether such a step can do all of the next `count` nodes; and the step. */
bool only_scales_channels(const lowering *l, size_t count);
bool lower_channel_scaling(lowering *l);

#endif
