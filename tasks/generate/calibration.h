/* Inputs for an encoder-decoder graph that is run whole, as it is to calibrate and to compare. */
#ifndef QRT_TASKS_GENERATE_CALIBRATION_H
#define QRT_TASKS_GENERATE_CALIBRATION_H

#include "tasks/batching/batch.h"

/* Changes nothing unless the task is generation. Then it generates greedily, with the graph `g`,
 * for every sample of `*source`, and replaces that by a source in `a` whose batches are each one
 * unpadded sample with all three inputs of graph/seq2seq.h. The decoder's are the tokens that it
 * saw while generating. */
qrt_status calibration_complete(arena *a, const task *t, const graph *g,
                                const session_options *options, batch_source **source,
                                qrt_error *error);

#endif
