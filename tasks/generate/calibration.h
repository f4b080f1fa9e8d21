/* Inputs for an encoder-decoder graph that is run whole, as it is to calibrate and to compare. */
#ifndef QRT_TASKS_GENERATE_CALIBRATION_H
#define QRT_TASKS_GENERATE_CALIBRATION_H

#include "tasks/batching/batch.h"

/* Generates greedily, with the graph `g`, for every sample of `*source`. Replaces that by a source
 * in `a` whose batches are each one unpadded sample with all three inputs of graph/seq2seq.h. The
 * decoder's input is the tokens that it saw while generating. */
qrt_status calibration_complete(arena *a, const task *t, const graph *g,
                                const session_options *options, batch_source **source,
                                qrt_error *error);

/* A copy of `t` for made-up text, on which a model may go on generating for long. Its outputs are
 * short, and its prefix is the instruction that the `real` data starts with. `real` may be NULL. */
task *task_for_made_up_prompts(arena *a, const task *t, const dataset *real);

#endif
