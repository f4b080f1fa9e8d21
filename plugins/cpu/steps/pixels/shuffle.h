/* A channel shuffle, as in ShuffleNet: a Transpose of the last two axes, [groups, members], which
 * together are a pixel's channels. A Concat of the groups before it, and a tail after it, are part
 * of the same step. */
#ifndef QRT_CPU_STEPS_PIXELS_SHUFFLE_H
#define QRT_CPU_STEPS_PIXELS_SHUFFLE_H

#include "lower.h"

/* Whether the next node is such a Transpose, or such a Concat. */
bool starts_shuffle(const lowering *l);

bool lower_shuffle(lowering *l);

#endif
