#include "tasks/tokenizer/normalizers.h"

#include "tasks/tokenizer/characters.h"

#include <utf8proc.h>

/* What one character may become: its parts, each lowered to two, between two spaces. */
#define MAX_EXPANSION_BYTES (MAX_DECOMPOSITION * 2 * MAX_UTF8_BYTES + 2)

/* Keeps the sorting of marks linear. A word with so many is over WordPiece's usual limit anyway. */
#define MAX_SORTED_BYTES 512

/* The one capital whose lower case is two characters. */
#define CAPITAL_I_WITH_DOT 0x130
#define COMBINING_DOT_ABOVE 0x307

static void put(char_list *out, int32_t c)
{
    out->count += utf8proc_encode_char(c, (uint8_t *)out->items + out->count);
}

static void put_cased(const bert_normalizer *n, char_list *out, int32_t c)
{
    put(out, n->lowercase ? character_lower(c) : c);
    if (n->lowercase && c == CAPITAL_I_WITH_DOT)
        put(out, COMBINING_DOT_ABOVE);
}

/* Inserts a mark among those that were written from `run_start` on, sorted by class as in NFD. */
static void put_mark(char_list *out, size_t run_start, int32_t mark)
{
    const span written = {out->items, out->count};
    size_t at = written.size;
    for (size_t before = at; at > run_start && written.size - at < MAX_SORTED_BYTES; at = before)
        if (character_combining_class(character_previous(written, &before)) <=
            character_combining_class(mark))
            break;
    uint8_t encoded[MAX_UTF8_BYTES];
    const size_t size = (size_t)utf8proc_encode_char(mark, encoded);
    memmove(out->items + at + size, out->items + at, written.size - at);
    memcpy(out->items + at, encoded, size);
    out->count += size;
}

/* Few marks are not accents: musical stems and some viramas, for example. */
static void put_without_accents(const bert_normalizer *n, char_list *out, size_t *run_start,
                                int32_t c)
{
    int32_t parts[MAX_DECOMPOSITION];
    size_t count = character_decompose(c, parts);
    for (size_t i = 0; i < count; i++) {
        const bool is_sorted = character_combining_class(parts[i]) > 0;
        if (!is_sorted)
            *run_start = out->count;
        if (character_is_accent(parts[i]))
            continue;
        if (is_sorted)
            put_mark(out, *run_start, parts[i]);
        else
            put_cased(n, out, parts[i]);
    }
}

static void put_normalized(const bert_normalizer *n, char_list *out, size_t *run_start, int32_t c)
{
    if (n->clean && (c == REPLACEMENT_CHARACTER || character_is_control(c)))
        return;
    if (n->clean && character_is_space(c))
        c = ' ';
    bool separate = n->separate_chinese && character_is_chinese(c);
    if (separate)
        put(out, ' ');
    if (n->strip_accents)
        put_without_accents(n, out, run_start, c);
    else
        put_cased(n, out, c);
    if (separate)
        put(out, ' ');
}

void bert_normalize(const bert_normalizer *n, workspace *w, span text)
{
    char_list *out = &w->normalized;
    size_t run_start = out->count;
    for (size_t at = 0; at < text.size;) {
        if (out->count + MAX_EXPANSION_BYTES > out->capacity)
            LIST_RESERVE(w->arena, *out, out->count + (text.size - at) + MAX_EXPANSION_BYTES);
        size_t start = at;
        char byte = text.data[at];
        if (byte >= ' ' && byte <= '~') {
            bool lower = n->lowercase && byte >= 'A' && byte <= 'Z';
            out->items[out->count++] = lower ? byte - 'A' + 'a' : byte;
            at++;
        } else {
            put_normalized(n, out, &run_start, character_next(text, &at));
        }
        if (w->places)
            workspace_trace(w, span_slice(text, start, at));
    }
}
