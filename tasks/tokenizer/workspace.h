/* The state of one text on its way to ids. A model first writes a stretch of the text here in its
 * normalized form, and then adds the tokens that it finds in that. If places are wanted, each
 * normalized byte remembers the character that it came from. */
#ifndef QRT_TASKS_WORKSPACE_H
#define QRT_TASKS_WORKSPACE_H

#include "tasks/tokenizer/tokenizer.h"

typedef struct workspace {
    arena *arena;
    const char *original; /* the whole text */
    bool at_start;        /* whether the stretch starts it */
    char_list normalized;
    place_list origins;
    id_list *ids;
    place_list *places; /* or NULL */

    id_list parts[2]; /* of a pair, before they are joined */
    char_list word, memory;
} workspace;

/* The place of a piece of the original text. */
token_place workspace_place(const workspace *w, span source);

/* Says that the normalized bytes written since the last call came from `source`. */
void workspace_trace(workspace *w, span source);

/* Appends `text` to the normalized text, and traces it. */
void workspace_write(workspace *w, span text, span source);

/* Cuts the normalized text to `size`. */
void workspace_cut(workspace *w, size_t size);

/* `piece` is a part of the normalized text, and not empty. */
void workspace_add(workspace *w, int32_t id, span piece);

/* Takes back all tokens but the first `count`. */
void workspace_keep(workspace *w, size_t count);

/* Normalized text, of which the first `replaced` bytes give way to `prefix`. */
typedef struct prefixed_word {
    span text, source;
    size_t shift; /* of `text` against `source` */
} prefixed_word;

/* Valid until the next call. `source` is not empty, and `prefix` no shorter than it replaces. */
prefixed_word workspace_word(workspace *w, span prefix, span source, size_t replaced);

/* Adds the bytes [start, end) of the word's text. The prefix has its first character's place. */
void workspace_add_part(workspace *w, int32_t id, const prefixed_word *word, size_t start,
                        size_t end);

/* Uninitialised and aligned, valid until the next call. */
void *workspace_memory(workspace *w, size_t bytes);

#endif
