/* Teacher-forced inputs for an encoder-decoder graph, for calibration and comparison. */
#ifndef QRT_TASKS_GENERATE_CALIBRATION_H
#define QRT_TASKS_GENERATE_CALIBRATION_H

#include "tasks/batching/batch.h"

/* Generates greedily with `g` for every sample of `*source`, and replaces `*source` with a source
 * in `a`. Each new batch is one unpadded sample with the three inputs of graph/seq2seq.h, where the
 * decoder's input is the tokens that the decoder was fed while generating. */
qrt_status calibration_complete(arena *a, const task *t, const graph *g,
                                const session_options *options, batch_source **source,
                                qrt_error *error);

/* A copy of `t` for made-up text. Its outputs are kept short, since a model may ramble on such
 * text. Its prefix is the instruction that the `real` data starts with; `real` may be NULL. */
task *task_for_made_up_prompts(arena *a, const task *t, const dataset *real);

#endif
