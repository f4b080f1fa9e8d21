/* Tokens that are found in the text as wholes, before the rest is split. */
#ifndef QRT_TASKS_ADDED_TOKENS_H
#define QRT_TASKS_ADDED_TOKENS_H

#include "core/base/json.h"
#include "core/base/span.h"

typedef struct added_token {
    const char *content;
    int32_t id;
    bool special;
    bool normalized;     /* it is looked for after normalizing, and not in the raw text */
    bool single_word;    /* only where no word character touches it */
    bool lstrip, rstrip; /* it takes the white space on that side with it */
} added_token;

/* Reads a token as transformers saves it: text, or an object with "content" and the flags. Borrows
 * the content, and sets no id. */
qrt_status added_token_read(const char *path, const json_t *json, bool special, added_token *token,
                            qrt_error *error);

/* A trie of bytes. A zeroed one is empty. */
typedef struct token_matcher {
    struct trie_node *first[UINT8_MAX + 1];
} token_matcher;

/* Borrows `token`. The first token with a given pattern keeps it. */
void matcher_add(token_matcher *m, arena *a, span pattern, const added_token *token);

/* A pass over one text. Set `text`, and zero the rest. */
typedef struct token_scan {
    span text;
    span match;             /* the last token, with the white space that it took */
    size_t given, searched; /* how much has been handed out, and looked at */
} token_scan;

/* Gives the plain text up to the next token, leftmost and then longest, and returns that token. At
 * the end it gives the remaining text and returns NULL. */
const added_token *matcher_next(const token_matcher *m, token_scan *scan, span *plain);

#endif
