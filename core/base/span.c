#include "core/base/span.h"

#include <stdio.h>
#include <utf8proc.h>

#define NO_BREAK_SPACE "\xC2\xA0"
#define MAX_LISTED_NAMES 10

/* Returns `size` (1 or 2) if the bytes at `at` are one white-space character, or else 0. */
static size_t space_size(const char *at, size_t size)
{
    if (size == 1)
        return *at == ' ' || (*at >= '\t' && *at <= '\r');
    return memcmp(at, NO_BREAK_SPACE, 2) == 0 ? 2 : 0;
}

bool span_is_utf8(span text)
{
    int32_t character;
    for (size_t at = 0; at < text.size;) {
        utf8proc_ssize_t size =
            utf8proc_iterate((const uint8_t *)text.data + at, text.size - at, &character);
        if (size <= 0)
            return false;
        at += size;
    }
    return true;
}

bool is_sample_text(const char *text)
{
    for (const char *nul; (nul = strstr(text, INNER_NUL)); text = nul + strlen(INNER_NUL))
        if (!span_is_utf8((span){text, (size_t)(nul - text)}))
            return false;
    return span_is_utf8(span_of(text));
}

size_t span_characters(span text)
{
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++)
        count += (text.data[i] & 0xC0) != 0x80;
    return count;
}

span span_trim(span s)
{
    for (size_t width = 1; width <= 2 && width <= s.size;) {
        size_t start = space_size(s.data, width);
        size_t end = start ? 0 : space_size(s.data + s.size - width, width);
        s = span_slice(s, start, s.size - end);
        width = start || end ? 1 : width + 1;
    }
    return s;
}

bool span_split(span *rest, const char *separators, span *piece)
{
    if (!rest->data)
        return false;
    size_t size = 0;
    while (size < rest->size && !strchr(separators, rest->data[size]))
        size++;
    *piece = span_slice(*rest, 0, size);
    *rest = size < rest->size ? span_slice(*rest, size + 1, rest->size) : (span){0};
    return true;
}

bool span_line(span *rest, span *line)
{
    if (rest->size == 0)
        return false;
    const char *text = rest->data;
    size_t end = 0;
    while (end < rest->size && text[end] != '\n' && text[end] != '\r')
        end++;
    *line = span_slice(*rest, 0, end);
    if (end + 1 < rest->size && text[end] == '\r' && text[end + 1] == '\n')
        end++;
    *rest = span_slice(*rest, end < rest->size ? end + 1 : end, rest->size);
    return true;
}

void chars_append(arena *a, char_list *text, span more)
{
    if (more.size == 0)
        return;
    LIST_RESERVE(a, *text, text->count + more.size);
    memcpy(text->items + text->count, more.data, more.size);
    text->count += more.size;
}

enum { DOTTED_CAPITAL_I = 0x130, CAPITAL_SIGMA = 0x3A3 };

void chars_append_lower(arena *a, char_list *text, span more)
{
    for (size_t at = 0; at < more.size;) {
        int32_t character;
        uint8_t lower[4];
        if (span_starts_with_inner_nul(span_slice(more, at, more.size))) {
            chars_append(a, text, span_of(INNER_NUL));
            at += strlen(INNER_NUL);
            continue;
        }
        at += utf8proc_iterate((const uint8_t *)more.data + at, more.size - at, &character);
        const size_t size = utf8proc_encode_char(utf8proc_tolower(character), lower);
        chars_append(a, text, (span){(const char *)lower, size});
        if (character == DOTTED_CAPITAL_I)
            chars_append(a, text, span_of("\u0307")); /* it keeps its dot */
    }
}

/* Unicode's Case_Ignorable, but for some rare punctuation. */
static bool case_ignores(int32_t c)
{
    const utf8proc_category_t category = utf8proc_category(c);
    return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME ||
           category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_LM ||
           category == UTF8PROC_CATEGORY_SK || c == '\'' || c == '.' || c == ':' ||
           c == U'\u00b7' || c == U'\u2019';
}

void chars_append_lower_words(arena *a, char_list *text, span more)
{
    const span final = span_of("\u03c2");
    bool after_letter = false;
    size_t sigma = SIZE_MAX; /* where in `text` a sigma is that may end its word */
    for (size_t at = 0; at <= more.size;) {
        int32_t c = ' ';
        const size_t size =
            at < more.size ? utf8proc_iterate((const uint8_t *)more.data + at, more.size - at, &c)
                           : 1;
        if (!case_ignores(c)) {
            const bool is_letter =
                utf8proc_tolower(c) != c || utf8proc_category(c) == UTF8PROC_CATEGORY_LL;
            if (sigma != SIZE_MAX && !is_letter)
                memcpy(text->items + sigma, final.data, final.size);
            sigma = c == CAPITAL_SIGMA && after_letter ? text->count : SIZE_MAX;
            after_letter = is_letter;
        }
        if (at < more.size)
            chars_append_lower(a, text, (span){more.data + at, size});
        at += size;
    }
}

void chars_replace(char_list *text, size_t start, const char *from, const char *to)
{
    size_t size = strlen(from);
    size_t kept = start;
    for (size_t at = start; at < text->count;) {
        const char *here = text->items + at;
        if (*here != *from || text->count - at < size || memcmp(here, from, size) != 0) {
            text->items[kept++] = text->items[at++];
            continue;
        }
        for (const char *c = to; *c; c++)
            text->items[kept++] = *c;
        at += size;
    }
    text->count = kept;
}

quoted_text span_quoted(span s)
{
    quoted_text quoted;
    size_t size = sizeof quoted.text - sizeof "\"...\"";
    if (s.size <= size)
        size = s.size;
    while (size < s.size && size > 0 && (s.data[size] & 0xC0) == 0x80)
        size--;
    snprintf(quoted.text, sizeof quoted.text, "\"%.*s%s\"", (int)size, s.data,
             size < s.size ? "..." : "");
    return quoted;
}

const char *quoted_list(arena *a, const char *const *names, size_t count)
{
    const char *list = "";
    for (size_t i = 0; i < count && i < MAX_LISTED_NAMES; i++)
        list = arena_printf(a, "%s%s%s", list, i ? ", " : "", span_quoted(span_of(names[i])).text);
    if (count > MAX_LISTED_NAMES)
        list = arena_printf(a, "%s and %zu more", list, count - MAX_LISTED_NAMES);
    return list;
}
