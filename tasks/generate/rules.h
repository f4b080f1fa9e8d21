/* The rules that ban tokens or change their scores: transformers' logits processors. A device
 * applies a list of bans by itself. The other rules need the row's scores for every token. */
#ifndef QRT_TASKS_GENERATE_RULES_H
#define QRT_TASKS_GENERATE_RULES_H

#include "tasks/generate/search.h"

typedef LIST(int32_t) token_buffer;
typedef LIST(float) score_buffer;

/* What the rules know of a row. */
typedef struct row_context {
    token_list history; /* the start token, and those generated since */
    token_list source;  /* the encoder's input */
} row_context;

/* A score for each token of the vocabulary. */
typedef struct score_row {
    float *values;
    size_t count;
} score_row;

bool token_list_has(token_list list, int32_t token);

/* Appends the tokens that may not come next. They may repeat, or be outside the vocabulary. */
void rules_list_bans(arena *a, const search_settings *settings, row_context row,
                     token_buffer *bans);

/* Whether bans alone cannot express the rules, for rows that have generated `length` tokens. */
bool rules_need_logits(const search_settings *settings, size_t length, bool any_is_banned);

/* Applies every rule to a row's scores, given its `bans`. `scratch` grows in `a`. */
void rules_rescore(arena *a, const search_settings *settings, row_context row, token_list bans,
                   score_row scores, score_buffer *scratch);

#endif
