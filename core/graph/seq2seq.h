/* An encoder-decoder model is one graph, however many files it came from:
 *
 *     input_ids [B, S], attention_mask [B, S], decoder_input_ids [B, T] -> logits [B, T, V]
 *
 * The inputs are int64 and in that order, and the decoder is causal and has no past. So it is
 * optimised, calibrated, quantized and run like any other graph, and holds each weight once. The
 * graphs that generate (build_step.h) and those that are saved are derived from it. */
#ifndef QRT_GRAPH_SEQ2SEQ_H
#define QRT_GRAPH_SEQ2SEQ_H

#include "core/graph/graph.h"

enum { SEQ2SEQ_IDS, SEQ2SEQ_MASK, SEQ2SEQ_DECODER_IDS, SEQ2SEQ_INPUTS };

extern const char *const seq2seq_input_names[SEQ2SEQ_INPUTS];
#define SEQ2SEQ_LOGITS "logits"

/* Whether `g` has that signature. */
bool graph_is_seq2seq(const graph *g);

#endif
