/* SentencePiece's Unigram model: each word, with a mark for the space before it, is covered by the
 * pieces whose scores have the highest sum. */
#ifndef QRT_TASKS_TOKENIZER_MODELS_UNIGRAM_H
#define QRT_TASKS_TOKENIZER_MODELS_UNIGRAM_H

#include "tasks/tokenizer/normalizers.h"
#include "tasks/tokenizer/settings.h"
#include "tasks/tokenizer/subword.h"

#define SPACE_MARK "\xE2\x96\x81"

enum { T5_UNKNOWN = 2, XLM_ROBERTA_UNKNOWN = 3 };

/* Which words get SPACE_MARK even though no space precedes them. */
typedef enum marking { MARK_ALWAYS, MARK_FIRST, MARK_NEVER } marking;

typedef struct unigram {
    subword_model model;
    spm_normalizer normalizer;
    bool drops_white_space; /* white space separates words and is then discarded */
    marking marking;
    bool decodes_first_mark; /* as a space; it is dropped otherwise */
    LIST(span) pieces;
    LIST(double) scores;
    double lowest_score;
    int32_t unknown;
} unigram;

/* For the readers: create, set the fields above the pieces, add those in order, and finish. */
unigram *unigram_create(arena *a);
qrt_status unigram_add(unigram *u, arena *a, const char *path, const char *piece, double score,
                       qrt_error *error);
qrt_status unigram_finish(unigram *u, const char *path, int64_t unknown,
                          const subword_model **result, qrt_error *error);

/* Treats spaces as the classes of transformers 5 do, whatever the vocabulary's file says. */
qrt_status unigram_rebuild(unigram *u, const tokenizer_settings *settings, qrt_error *error);

/* `file` is a tokenizer.json whose model is Unigram. The result does not borrow from it. */
qrt_status unigram_from_json(arena *a, const config_file *file, const tokenizer_settings *settings,
                             const subword_model **result, qrt_error *error);

/* Reads a SentencePiece .model file, converting it as transformers does for the family in
 * `settings`. Adds its control and user-defined pieces to the settings' tokens, in `scratch`. */
qrt_status unigram_from_proto(arena *a, arena *scratch, const model_folder *folder,
                              const char *name, tokenizer_settings *settings,
                              const subword_model **result, qrt_error *error);

#endif
