/* Finds the Conv behind the image that a ConvTranspose or a DepthToSpace gives. */
#ifndef QRT_PASSES_FUSE_INTERLEAVED_H
#define QRT_PASSES_FUSE_INTERLEAVED_H

#include "core/passes/rewrite.h"

/* As conv_before, but `v` may also be the Conv's output after a Reshape, a Transpose, a Reshape and
 * any Slices of the pixels, with no other readers on the way. */
node *conv_behind(const graph *g, const value *v, int readers, conv_stage stage);

/* Converts an FP32 constant for each channel of `v` to one for each channel of that Conv. */
const value *for_conv_channels(graph *g, const value *v, const value *constant);

#endif
