/* Text to token ids and back, as Hugging Face's fast tokenizers do it. */
#ifndef QRT_TASKS_TOKENIZER_H
#define QRT_TASKS_TOKENIZER_H

#include "core/base/span.h"
#include "core/formats/model_folder.h"

typedef struct tokenizer tokenizer;
typedef LIST(int32_t) id_list;

/* The bytes of the original text that a token stands for, as in transformers' offset_mapping. */
typedef struct token_place {
    uint32_t start, end;
    bool inside_word; /* the pre-tokenizer put it in the same word as the token before it */
} token_place;
typedef LIST(token_place) place_list;

/* A zeroed encoding is empty; encoding into it again reuses its memory. */
typedef struct encoding {
    id_list ids, types; /* of equal length, special tokens included */
    bool truncated;
    struct workspace *scratch;
} encoding;

/* Reads tokenizer.json, or else the vocabulary's own files, and the settings files beside it. */
qrt_status tokenizer_load(arena *a, model_folder *folder, tokenizer **result, qrt_error *error);

/* A tokenizer takes its class and its version from the config.json beside it. Where it is saved
 * beside another model's, this file stands in for its own, and is "{}" if it had none. */
#define TOKENIZER_OWN_CONFIG "tokenizer_source_config.json"

/* Whether the tokenizer in `folder` needs that file if it is saved with `other`'s config.json. */
bool tokenizer_needs_own_config(model_folder *folder, model_folder *other);

/* What a caller of transformers may change, by arguments to a tokenizer. Zero changes nothing. */
typedef struct tokenizer_changes {
    json_t *keys; /* replace those of tokenizer_config.json */
    bool omits_special_tokens;
    int truncated_text; /* of a pair: 1 or 2, where that is enough; 0 for the longer */
} tokenizer_changes;

qrt_status tokenizer_load_changed(arena *a, model_folder *folder, tokenizer_changes changes,
                                  tokenizer **result, qrt_error *error);

/* Appends `text` in lower case, but for the added tokens that are matched before normalization. */
void tokenizer_append_lower(const tokenizer *t, arena *a, char_list *result, span text);

bool tokenizer_is_special(const tokenizer *t, int32_t id);

/* Encodes valid UTF-8; `pair` may be NULL. Truncates, longest first, to `max_length`, which is at
 * least tokenizer_special_count. Threads may share the tokenizer. */
void tokenizer_encode(const tokenizer *t, arena *a, const char *text, const char *pair,
                      size_t max_length, encoding *result);

/* The first half of tokenizer_encode: sets `ids` and `places` (which may be NULL) for one text,
 * with no special tokens added and no truncation. `scratch` only lends its working memory. */
void tokenizer_split(const tokenizer *t, arena *a, const char *text, encoding *scratch,
                     id_list *ids, place_list *places);

/* The second half: puts the special tokens around a pair. Returns the position of second[0]. */
size_t tokenizer_join(const tokenizer *t, arena *a, const int32_t *first, size_t first_count,
                      const int32_t *second, size_t second_count, encoding *result);

/* Likewise for a single text. */
size_t tokenizer_wrap(const tokenizer *t, arena *a, const int32_t *ids, size_t count,
                      encoding *result);

/* Whether a token of `text` continues a word, as the token-classification pipeline judges it.
 * WordPiece marks such tokens; for other models, only white space separates words. */
bool tokenizer_continues_word(const tokenizer *t, int32_t id, const char *text, token_place place);

/* Whether tokenizer_decode may be called. Only SentencePiece models can decode. */
bool tokenizer_decodes(const tokenizer *t);

/* Decodes `ids` into `text`, NUL-terminated, skipping special tokens and unknown ids. Returns how
 * many bytes are final: whole characters that no later id can change. To stream, decode all the ids
 * so far after each new id, and emit the bytes that have just become final. After the last id, emit
 * the rest. */
size_t tokenizer_decode(const tokenizer *t, arena *a, const int32_t *ids, size_t count,
                        char_list *text);

/* The text of the tokens that are whole words: all letters or all digits, and not added tokens.
 * They are in id order, which in a trained vocabulary puts the commonest words first. */
span *tokenizer_words(const tokenizer *t, arena *a, size_t *count);

/* How many tokens are added around a text or a pair. */
size_t tokenizer_special_count(const tokenizer *t, bool pair);

size_t tokenizer_max_length(const tokenizer *t); /* model_max_length, or SIZE_MAX */
int32_t tokenizer_pad_id(const tokenizer *t);
int32_t tokenizer_unknown_id(const tokenizer *t); /* or -1 */

/* False where transformers gives the model no token types, which then count as zeros. */
bool tokenizer_gives_types(const tokenizer *t);

/* Fails if the tokenizer pads on the left, which qrt never does. That changes no answer, except
 * where `consequence` applies, as in "so the model would read the padding first". */
qrt_status tokenizer_require_right_padding(const tokenizer *t, const char *consequence,
                                           qrt_error *error);

/* The names of the files that a tokenizer may consist of; NULL-terminated. */
extern const char *const tokenizer_files[];

#endif
