/* Working memory for tokenizing one text. A subword model first writes a stretch of the text here
 * in normalized form, and then adds the tokens that it finds. If token offsets (`places`) are
 * wanted, `origins` maps each normalized byte to the original character that it came from. */
#ifndef QRT_TASKS_WORKSPACE_H
#define QRT_TASKS_WORKSPACE_H

#include "tasks/tokenizer/tokenizer.h"

typedef struct workspace {
    arena *arena;
    const char *original; /* the whole text */
    bool at_start;        /* whether the stretch is at the start of the text */
    char_list normalized;
    place_list origins;
    id_list *ids;
    place_list *places; /* or NULL */

    id_list parts[2]; /* of a pair, before they are joined */
    char_list word, memory;
    char_list lowered; /* the stretch after a Lowercase step, and its own origins */
    place_list lowered_origins;
} workspace;

/* The byte offsets of `source`, which is part of the original text. */
token_place workspace_place(const workspace *w, span source);

/* Records that the normalized bytes written since the last call came from `source`. */
void workspace_trace(workspace *w, span source);

/* Appends `text` to the normalized text, and traces it. */
void workspace_write(workspace *w, span text, span source);

/* Cuts the normalized text to `size`. */
void workspace_cut(workspace *w, size_t size);

/* Adds a token. `piece` is its non-empty part of the normalized text. */
void workspace_add(workspace *w, int32_t id, span piece);

/* Records that the tokens from index `first` on are one word. */
void workspace_end_word(workspace *w, size_t first);

/* Discards all tokens but the first `count`. */
void workspace_keep(workspace *w, size_t count);

/* Normalized text whose first `replaced` bytes are replaced by `prefix`. */
typedef struct prefixed_word {
    span text, source;
    size_t shift; /* how much longer `text` is than `source` */
} prefixed_word;

/* Valid until the next call. `source` is not empty, and `prefix` has at least `replaced` bytes. */
prefixed_word workspace_word(workspace *w, span prefix, span source, size_t replaced);

/* Adds a token for bytes [start, end) of `word->text`. The prefix maps to the first character. */
void workspace_add_part(workspace *w, int32_t id, const prefixed_word *word, size_t start,
                        size_t end);

/* Uninitialised and aligned, valid until the next call. */
void *workspace_memory(workspace *w, size_t size);

#endif
