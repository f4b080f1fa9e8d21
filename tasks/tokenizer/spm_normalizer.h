/* SentencePiece's clean-up of text, as Hugging Face's tokenizers apply it. */
#ifndef QRT_TASKS_SPM_NORMALIZER_H
#define QRT_TASKS_SPM_NORMALIZER_H

#include "core/base/file.h"
#include "tasks/tokenizer/workspace.h"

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
