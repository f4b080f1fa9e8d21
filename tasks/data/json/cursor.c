#include "tasks/data/json/cursor.h"

#define PARSING                                                                                    \
    (JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL | JSON_REJECT_DUPLICATES | \
     JSON_ALLOW_NUL)

struct json_cursor {
    const char *path;
    span rest;
    size_t line, column; /* of the next character, from 1 */
    json_t *value;
};

static void release_value(void *cursor)
{
    json_decref(((json_cursor *)cursor)->value);
}

json_cursor *json_cursor_open(arena *a, const char *path, span text)
{
    json_cursor *c = ARENA_NEW(a, json_cursor, 1);
    /* The end is trimmed once, and not by every peek. */
    const span content = span_trim(text);
    text.size = (size_t)(content.data - text.data) + content.size;
    *c = (json_cursor){.path = path, .rest = text, .line = 1, .column = 1};
    arena_defer(a, release_value, c);
    return c;
}

static void advance(json_cursor *c, size_t count)
{
    const char *text = c->rest.data;
    for (size_t i = 0; i < count; i++) {
        bool lone_return = text[i] == '\r' && (i + 1 == c->rest.size || text[i + 1] != '\n');
        if (text[i] == '\n' || lone_return) {
            c->line++;
            c->column = 1;
        } else {
            c->column += (text[i] & 0xC0) != 0x80;
        }
    }
    c->rest = span_slice(c->rest, count, c->rest.size);
}

char json_cursor_peek(json_cursor *c)
{
    advance(c, (size_t)(span_trim(c->rest).data - c->rest.data));
    return *(c->rest.size ? c->rest.data : "");
}

size_t json_cursor_line(const json_cursor *c)
{
    return c->line;
}

const char *json_cursor_rest(const json_cursor *c)
{
    return c->rest.data;
}

static qrt_status fail_syntax(const json_cursor *c, const char *cause, qrt_error *error)
{
    return FAIL(error, QRT_INVALID, "%s:%zu:%zu: not valid JSON: %s", c->path, c->line, c->column,
                cause);
}

qrt_status json_cursor_value(json_cursor *c, json_t **value, qrt_error *error)
{
    json_cursor_peek(c);
    json_error_t problem;
    json_decref(c->value);
    c->value = NULL;
    *value = c->value = json_parse(c->rest.data, c->rest.size, PARSING, &problem);
    size_t used = (uint32_t)problem.position;
    if (*value) {
        advance(c, used);
        return QRT_OK;
    }
    size_t first_line = c->line;
    advance(c, used ? used - 1 : 0);
    qrt_status status = fail_syntax(c, problem.text, error);
    if (error && c->line > first_line)
        error_set(error, "%s, in the value that starts on line %zu", error->message, first_line);
    return status;
}

static bool take(json_cursor *c, char mark)
{
    bool found = json_cursor_peek(c) == mark;
    advance(c, found);
    return found;
}

static qrt_status step(json_cursor *c, size_t index, const char marks[2], bool *more,
                       qrt_error *error)
{
    bool list = marks[0] == '[';
    if (index == 0 && !take(c, marks[0]))
        return FAIL(error, QRT_INVALID, "%s:%zu:%zu: expected %s", c->path, c->line, c->column,
                    list ? "a list" : "an object");
    *more = !take(c, marks[1]);
    if (*more && index > 0 && !take(c, ','))
        return fail_syntax(c, list ? "',' or ']' expected" : "',' or '}' expected", error);
    json_cursor_peek(c);
    return QRT_OK;
}

qrt_status json_cursor_item(json_cursor *c, size_t index, bool *more, qrt_error *error)
{
    return step(c, index, "[]", more, error);
}

qrt_status json_cursor_member(json_cursor *c, size_t index, const char **key, qrt_error *error)
{
    bool more;
    *key = NULL;
    TRY(step(c, index, "{}", &more, error));
    if (!more)
        return QRT_OK;
    if (json_cursor_peek(c) != '"')
        return fail_syntax(c, "a key in double quotes expected", error);
    json_t *name;
    TRY(json_cursor_value(c, &name, error));
    *key = json_string_value(name);
    return take(c, ':') ? QRT_OK : fail_syntax(c, "':' expected", error);
}

qrt_status json_cursor_end(json_cursor *c, qrt_error *error)
{
    return json_cursor_peek(c) ? fail_syntax(c, "end of file expected", error) : QRT_OK;
}
