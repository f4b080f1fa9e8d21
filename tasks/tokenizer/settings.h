/* What transformers adds to a tokenizer's main file: tokenizer_config.json, the older
 * special_tokens_map.json and added_tokens.json, and the defaults of the tokenizer's class. */
#ifndef QRT_TASKS_TOKENIZER_SETTINGS_H
#define QRT_TASKS_TOKENIZER_SETTINGS_H

#include "core/formats/model_folder.h"
#include "tasks/tokenizer/added_tokens.h"
#include "tasks/tokenizer/family.h"

typedef LIST(added_token) added_token_list;

typedef struct tokenizer_settings {
    config_file file;               /* tokenizer_config.json */
    const tokenizer_family *family; /* NULL leaves tokenizer.json as it is */
    const char *foreign_class;      /* the name of an unsupported tokenizer class, or NULL */

    bool version_5;    /* the folder is read as transformers 5 reads it, and otherwise as 4 does */
    bool rebuilds;     /* as 5's classes do, take only tokens and a character map from the files */
    bool prefers_slow; /* use the family's own vocabulary file, even beside a tokenizer.json */

    added_token special[SPECIAL_COUNT]; /* the content is NULL where there is none */
    added_token_list of_model;          /* those in a SentencePiece file, once that is read */
    added_token_list added;             /* sorted by their saved ids */
    added_token_list more_special;
    bool added_replace; /* `added` wins over tokenizer.json's flags for the same token */

    size_t max_length;
    size_t extra_ids; /* T5's */
    bool gives_types, split_special_tokens, cleans_up;
    const char *truncation_side, *padding_side; /* or NULL */
} tokenizer_settings;

/* `has_json` is whether the folder has a tokenizer.json. `changed_keys` may be NULL. Everything
 * belongs to `a`. */
qrt_status tokenizer_settings_read(arena *a, model_folder *folder, bool has_json,
                                   json_t *changed_keys, tokenizer_settings *settings,
                                   qrt_error *error);

static inline bool has_style(const tokenizer_settings *settings, tokenizer_style style)
{
    return settings->family && settings->family->style == style;
}

#endif
