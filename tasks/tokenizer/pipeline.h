/* A loaded tokenizer, as load.c makes it and encode.c uses it. */
#ifndef QRT_TASKS_PIPELINE_H
#define QRT_TASKS_PIPELINE_H

#include "core/base/map.h"
#include "tasks/tokenizer/added_tokens.h"
#include "tasks/tokenizer/subword.h"
#include "tasks/tokenizer/template.h"

struct tokenizer {
    token_matcher raw_tokens, normalized_tokens;
    map added_by_id;
    const subword_model *model;
    token_templates templates;
    size_t max_length;
    int truncated_text; /* as in tokenizer_changes */
    int32_t pad_id, unknown_id;
    bool gives_types, truncates_left, pads_left, cleans_up;
    bool lowers_first;         /* text is put in lower case before the model normalizes it */
    bool trims_places;         /* token offsets exclude leading and trailing spaces */
    const char *settings_path; /* of tokenizer_config.json, for messages */
};

/* Replaces the workspace's normalized text with that of `text`. */
void tokenizer_normalize(const tokenizer *t, workspace *w, span text);

#endif
