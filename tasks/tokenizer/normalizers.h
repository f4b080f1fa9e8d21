/* Normalizers, which write a cleaned-up stretch of the text to the workspace. */
#ifndef QRT_TASKS_TOKENIZER_NORMALIZERS_H
#define QRT_TASKS_TOKENIZER_NORMALIZERS_H

#include "core/base/file.h"
#include "tasks/tokenizer/workspace.h"

/* bert_normalizer.c: the clean-up that BERT's tokenizer applies before it splits text. */
typedef struct bert_normalizer {
    bool clean;            /* drop control characters, and turn all white space into spaces */
    bool separate_chinese; /* put spaces around each ideograph */
    bool strip_accents, lowercase;
} bert_normalizer;

void bert_normalize(const bert_normalizer *n, workspace *w, span text);

/* spm_normalizer.c: SentencePiece's clean-up of text, as Hugging Face's tokenizers apply it. */

/* The steps, in the order that they are applied. A zeroed normalizer changes nothing. */
typedef struct spm_normalizer {
    /* The character map: a double-array trie, whose leaves hold offsets of strings. */
    const uint32_t *units;
    size_t unit_count;
    span replacements;

    bool strip_left, strip_right; /* white space */
    span spaces;                  /* replaces each run of two or more spaces, unless it is NULL */
} spm_normalizer;

/* Copies a "precompiled_charsmap", which may be empty. */
qrt_status spm_normalizer_read_map(spm_normalizer *n, arena *a, const char *path, bytes content,
                                   qrt_error *error);

void spm_normalize(const spm_normalizer *n, workspace *w, span text);

#endif
