/* Run-time scales for a Conv with a 1 x 1 kernel, which is a Linear whose rows are the pixels.
 *
 * Fixed scales serve most Convs. They fail where the samples differ hugely in size, as they can
 * after a squeeze-and-excite gate. */
#ifndef QRT_QUANT_CONV_POINTWISE_H
#define QRT_QUANT_CONV_POINTWISE_H

#include "quant/conv/filter.h"
#include "quant/linear/annotate.h"

/* Whether a Linear can do all that the Conv does. */
bool can_be_linear(const node *conv);

/* Whether run-time scales would be nearly free: the Conv's input is stored as floats anyway. */
bool reads_whole_pixels(const node *conv);

/* Sets `result` to the best run-time parameters, in the context's `kept`. If `input` has fixed
 * parameters, sets it to NULL instead unless run-time scales are much better. */
qrt_status choose_pixel_scales(const scheme_context *ctx, const node *conv,
                               const filter_input *input, const statistics *output,
                               const layer_settings *settings, const activation_params **result,
                               qrt_error *error);

/* Replaces `conv`, a node of the annotator's graph, with a Linear of the same name. */
void replace_by_linear(annotator *an, node *conv, const filter *f, const qrt_quant *input_quant);

#endif
