/* Byte-level BPE, as in GPT-2 and RoBERTa: a word starts as its bytes, and neighbours are merged in
 * the order of a list. */
#ifndef QRT_TASKS_TOKENIZER_MODELS_BYTE_PAIRS_H
#define QRT_TASKS_TOKENIZER_MODELS_BYTE_PAIRS_H

#include "tasks/tokenizer/settings.h"
#include "tasks/tokenizer/subword.h"

typedef struct merge {
    int32_t pair[2];
    int32_t merged;
    uint32_t rank;
} merge;

typedef struct byte_pairs {
    subword_model model;
    int32_t byte_ids[UINT8_MAX + 1];
    map merges; /* by their pairs */
    bool prefixes_space;
} byte_pairs;

/* Creates a model with only its functions set. The readers fill in the rest. */
byte_pairs *byte_pairs_create(arena *a);

/* `file` is a tokenizer.json with a BPE model. The result borrows nothing from the arguments. */
qrt_status byte_pairs_from_json(arena *a, const config_file *file,
                                const tokenizer_settings *settings, const subword_model **result,
                                qrt_error *error);

/* From vocab.json and merges.txt, whose content goes into `scratch`. */
qrt_status byte_pairs_from_files(arena *a, arena *scratch, const model_folder *folder,
                                 const tokenizer_settings *settings, const subword_model **result,
                                 qrt_error *error);

#endif
