/* BERT's tokenizer: words end at spaces and punctuation, and each is covered from the left by the
 * longest pieces in the vocabulary. */
#ifndef QRT_TASKS_TOKENIZER_MODELS_WORDPIECE_H
#define QRT_TASKS_TOKENIZER_MODELS_WORDPIECE_H

#include "core/formats/config.h"
#include "tasks/tokenizer/settings.h"
#include "tasks/tokenizer/subword.h"

/* `file` is a tokenizer.json with a WordPiece model. The result borrows from no argument. */
qrt_status wordpiece_from_json(arena *a, const config_file *file,
                               const tokenizer_settings *settings, const subword_model **result,
                               qrt_error *error);

/* `name` is a vocab.txt: one token to a line. */
qrt_status wordpiece_from_lines(arena *a, const model_folder *folder, const char *name,
                                const tokenizer_settings *settings, const subword_model **result,
                                qrt_error *error);

#endif
