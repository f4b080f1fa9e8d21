/* Pieces of UTF-8 text that need not end in a NUL. */
#ifndef QRT_BASE_SPAN_H
#define QRT_BASE_SPAN_H

#include "core/base/memory.h"

#include <string.h>

typedef struct span {
    const char *data;
    size_t size;
} span;

typedef LIST(char) char_list;

static inline span span_of(const char *text)
{
    return (span){text, strlen(text)};
}

static inline span span_slice(span s, size_t start, size_t end)
{
    return (span){s.data + start, end - start};
}

/* How a NUL inside a sample's text is written, so that the text can still be a C string. */
#define INNER_NUL "\xC0\x80"

static inline bool span_starts_with_inner_nul(span text)
{
    return text.size >= 2 && memcmp(text.data, INNER_NUL, 2) == 0;
}

bool span_is_utf8(span text);

/* Whether `text` is UTF-8 apart from any INNER_NUL. */
bool is_sample_text(const char *text);

/* Counts the code points in valid UTF-8. */
size_t span_characters(span text);

/* Without the ASCII white space and no-break spaces at either end. */
span span_trim(span s);

/* Moves the text before the first of `separators` from `rest` to `piece`, and drops the separator.
 * Returns false once `rest` is used up, which NULL data marks. */
bool span_split(span *rest, const char *separators, span *piece);

/* Takes a line that ends in LF, CRLF, CR or the end of the text. False when `rest` is empty. */
bool span_line(span *rest, span *line);

void chars_append(arena *a, char_list *text, span more);
#define chars_printf(a, text, ...) chars_append(a, text, span_of(arena_printf(a, __VA_ARGS__)))

/* Appends `more`, which is valid UTF-8, in lower case, one character at a time. */
void chars_append_lower(arena *a, char_list *text, span more);

/* The same, but a sigma that ends a word takes its final form, as in Python's str.lower. */
void chars_append_lower_words(arena *a, char_list *text, span more);

/* Replaces every `from` at or after `start`, in one pass. `to` must not be longer than `from`. */
void chars_replace(char_list *text, size_t start, const char *from, const char *to);

/* The start of `s`, in quotes, for a message. Use in place: span_quoted(s).text. */
typedef struct quoted_text {
    char text[72];
} quoted_text;
quoted_text span_quoted(span s);

/* The first few of `names`, quoted and separated by commas, for a message. */
const char *quoted_list(arena *a, const char *const *names, size_t count);

#endif
