/* jansson's parser does not check the growth of its token buffer: when that fails, it drops a byte
 * of the token, and may then assert or overrun. Its allocator is the host program's to set, so the
 * failure cannot be caught there. But the buffer never shrinks. So the value is parsed as
 * ["<padding>",<value>], with padding longer than any of its tokens: all growth then comes within
 * the padding, where errno can be tested before a dropped byte matters. */
#include "core/base/json.h"

#include "core/base/json_spans.h"
#include "core/base/order.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

typedef struct piece {
    const char *text; /* NULL for the padding */
    size_t size;
} piece;

static size_t token_end(const char *text, size_t at, size_t size)
{
    if (text[at] == '"') {
        while (++at < size && text[at] != '"')
            at += text[at] == '\\';
        return least_size(at + 1, size);
    }
    size_t end = at;
    while (end < size && (isalnum((unsigned char)text[end]) || strchr("+-.", text[end])))
        end++;
    return greatest_size(end, at + 1);
}

/* Returns the length of the longest token. With `first_value`, cuts `size` to where that ends. */
static size_t longest_token(const char *text, size_t *size, bool first_value)
{
    size_t longest = 0, depth = 0;
    for (size_t at = 0, end = 0; at < *size; at = end) {
        end = token_end(text, at, *size);
        longest = greatest_size(longest, end - at);
        depth += (text[at] == '[' || text[at] == '{') - (text[at] == ']' || text[at] == '}');
        if (first_value && depth == 0)
            *size = end;
    }
    return longest;
}

span json_first_value(span text)
{
    text = span_trim(text);
    longest_token(text.data, &text.size, true);
    return text;
}

/* What stands in for `token`, and is as long, if it is how Python writes a number that is not
 * finite; else NULL. */
static const char *stand_in(span token)
{
    static const char *const words[][2] = {
        {"NaN", "\"\" "}, {"Infinity", "{}      "}, {"-Infinity", "{}       "}};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (token.size == strlen(words[i][0]) && memcmp(token.data, words[i][0], token.size) == 0)
            return words[i][1];
    return NULL;
}

/* Finds the first such token at or after `*at`, and gives its stand-in. */
static const char *next_stand_in(span text, size_t *at)
{
    for (size_t end; *at < text.size; *at = end) {
        end = token_end(text.data, *at, text.size);
        const char *found = stand_in(span_slice(text, *at, end));
        if (found)
            return found;
    }
    return NULL;
}

span json_member_text(span object, const char *key)
{
    const size_t length = strlen(key);
    span rest = span_slice(object, 1, object.size);
    for (;;) {
        const span name = json_first_value(rest);
        if (name.size == 0 || *name.data != '"')
            return (span){0};
        rest = span_trim(
            span_slice(object, (size_t)(name.data - object.data) + name.size, object.size));
        const span value = json_first_value(span_slice(rest, 1, rest.size)); /* after the colon */
        if (name.size == length + 2 && memcmp(name.data + 1, key, length) == 0)
            return next_stand_in(value, &(size_t){0}) ? (span){0} : value;
        rest = span_trim(
            span_slice(object, (size_t)(value.data - object.data) + value.size, object.size));
        rest = span_slice(rest, 1, rest.size); /* after the comma or the closing brace */
    }
}

typedef struct feeder {
    piece *next;
    size_t padding;
} feeder;

/* malloc may also set errno when it succeeds, as when it falls back from brk to mmap. */
static bool memory_is_short(size_t bytes)
{
    if (errno != ENOMEM)
        return false;
    json_malloc_t allocate;
    json_free_t release;
    json_get_alloc_funcs(&allocate, &release);
    void *probe = allocate(bytes);
    if (probe)
        release(probe);
    return !probe;
}

/* Feeds jansson the pieces, and ends the input early if its token buffer may be unable to grow. */
static size_t feed(void *buffer, size_t capacity, void *context)
{
    feeder *f = context;
    piece *p = f->next;
    const size_t size = memory_is_short(2 * (f->padding + 2)) ? 0 : least_size(capacity, p->size);
    if (p->text) {
        memcpy(buffer, p->text, size);
        p->text += size;
    } else {
        memset(buffer, ' ', size);
    }
    p->size -= size;
    f->next += size && !p->size;
    return size;
}

/* Returns NULL for any failure. */
static json_t *parse_padded(const char *text, size_t size, size_t flags, json_error_t *problem)
{
    /* The buffer grows when a token's length reaches a power of two. An odd padding keeps its own
     * closing quote from being that byte. */
    const size_t padding = longest_token(text, &size, flags & JSON_DISABLE_EOF_CHECK) | 1;
    piece pieces[] = {{"[\"", 2}, {NULL, padding}, {"\",", 2}, {text, size}, {"]", 1}, {"", 0}};
    json_t *pair = json_load_callback(feed, &(feeder){pieces, padding},
                                      flags & ~JSON_DISABLE_EOF_CHECK, problem);
    json_t *json = json_array_get(pair, 1);
    const bool allowed = (flags & JSON_DECODE_ANY) || json_is_object(json) || json_is_array(json);
    json = allowed && json_array_size(pair) == 2 ? json_incref(json) : NULL;
    json_decref(pair);
    problem->position = (int)size;
    return json;
}

static json_t *parse_strictly(const char *text, size_t size, size_t flags, json_error_t *problem)
{
    errno = 0;
    json_t *json = parse_padded(text, size, flags, problem);
    /* Parsing the text alone gives a syntax error its true position. */
    return json || errno == ENOMEM ? json : json_loadb(text, size, flags, problem);
}

/* Returns NULL, and leaves `problem` as it is, if the text needs no stand-ins. */
static json_t *parse_with_stand_ins(span text, size_t flags, json_error_t *problem)
{
    longest_token(text.data, &text.size, flags & JSON_DISABLE_EOF_CHECK);
    size_t at = 0;
    if (!next_stand_in(text, &at))
        return NULL;
    char *copy = malloc(text.size);
    if (!copy)
        out_of_memory();
    memcpy(copy, text.data, text.size);
    for (const char *word; (word = next_stand_in(text, &at)); at += strlen(word))
        memcpy(copy + at, word, strlen(word)); /* NOLINT(bugprone-not-null-terminated-result) */
    json_t *json = parse_strictly(copy, text.size, flags, problem);
    free(copy);
    if (json)
        problem->position = (int)text.size; /* past the padding of a last stand-in too */
    return json;
}

json_t *json_parse(const void *text, size_t size, size_t flags, json_error_t *problem)
{
    json_t *json = parse_strictly(text, size, flags, problem);
    if (!json && errno != ENOMEM)
        json = parse_with_stand_ins((span){text, size}, flags, problem);
    if (!json && errno == ENOMEM)
        out_of_memory();
    return json;
}
