/* Added tokens: those that are matched whole in the text, before the rest is split. */
#ifndef QRT_TASKS_ADDED_TOKENS_H
#define QRT_TASKS_ADDED_TOKENS_H

#include "core/base/json.h"
#include "core/base/span.h"

typedef struct added_token {
    const char *content;
    int32_t id;
    bool special;
    bool normalized;     /* matched in the normalized text rather than the raw text */
    bool single_word;    /* only where no word character touches it */
    bool lstrip, rstrip; /* the match absorbs the white space on that side */
} added_token;

/* Reads a token as transformers saves it: text, or an object with "content" and the flags. Borrows
 * the content, and sets no id. */
qrt_status added_token_read(const char *path, const json_t *json, bool special, added_token *token,
                            qrt_error *error);

/* Whether a member of tokenizer_config.json is a special token, such as "mask_token": "[MASK]". */
bool names_special_token(const char *key, const json_t *json);

/* A trie of bytes. A zeroed one is empty. */
typedef struct token_matcher {
    struct trie_node *first[UINT8_MAX + 1];
} token_matcher;

/* Borrows `token`. If two tokens have the same pattern, the first wins. */
void matcher_add(token_matcher *m, arena *a, span pattern, const added_token *token);

/* The state of a scan over one text. Set `text`, and zero the rest. */
typedef struct token_scan {
    span text;
    span match;             /* the last token, with the white space that it absorbed */
    size_t given, searched; /* bytes returned so far, and bytes searched so far */
} token_scan;

/* Returns the next token (leftmost, then longest), and sets `plain` to the text before it. At the
 * end, returns NULL and sets `plain` to the remaining text. */
const added_token *matcher_next(const token_matcher *m, token_scan *scan, span *plain);

#endif
