/* Generation on a dataset: its texts, their score, and the inputs to calibrate on. */
#ifndef QRT_TASKS_GENERATE_GENERATE_H
#define QRT_TASKS_GENERATE_GENERATE_H

#include "tasks/batching/batch.h"
#include "tasks/evaluate.h"
#include "tasks/predict.h"

/* texts.c: the `predict` of a task whose settings are search_settings. A prediction's details are
 * its search_output. Warns once of unknown characters, and once if outputs reached a limit that the
 * user did not set. */
qrt_status texts_generate(const task_run *run, qrt_error *error);

/* score.c: scores generated text by BLEU. The data's labels are the references. */
extern const task_scorer generation_scorer;

/* calibration.c: teacher-forced inputs for an encoder-decoder graph, for calibration and
 * comparison. */

/* Generates greedily with `g` for every sample of `*source`, as search_settings_shorten says,
 * and replaces `*source` with a source in `a`. Each new batch is one unpadded sample with the three
 * inputs of graph/seq2seq.h, where the decoder's input is the tokens that the decoder was fed while
 * generating. */
qrt_status calibration_complete(arena *a, const task *t, const graph *g,
                                const session_options *options, batch_source **source,
                                qrt_error *error);

/* A copy of `t` whose outputs are never shown. They are short unless a limit was given, and no
 * setting is refused. */
task *task_for_timing(arena *a, const task *t);

/* A copy of `t` for telling whether models agree, of which some may be too damaged to end their
 * outputs. Unless a limit was given, an output that is caught in a loop is cut. Not for metrics:
 * each token of a loop lowers BLEU, so the cut would hide most of that loss. */
task *task_for_comparing(arena *a, const task *t);

/* As task_for_timing, for made-up text. Its outputs are kept short, since a model may ramble on
 * such text. Its prefix is the instruction that the `real` data starts with; `real` may be NULL. */
task *task_for_made_up_prompts(arena *a, const task *t, const dataset *real);

#endif
