/* Walks JSON text a value at a time. jansson's tree takes several times the memory of its text, so
 * a data file is never parsed whole. The text behind the cursor is not read again. */
#ifndef QRT_TASKS_JSON_CURSOR_H
#define QRT_TASKS_JSON_CURSOR_H

#include "core/base/json.h"
#include "core/base/span.h"

typedef struct json_cursor json_cursor;

json_cursor *json_cursor_open(arena *a, const char *path, span text);

/* Skips white space, and returns the next character without consuming it; NUL at the end. */
char json_cursor_peek(json_cursor *c);

size_t json_cursor_line(const json_cursor *c);

/* The start of the unread text. */
const char *json_cursor_rest(const json_cursor *c);

/* Parses one value, which lasts until the next call on the cursor. */
qrt_status json_cursor_value(json_cursor *c, json_t **value, qrt_error *error);

/* Enters a list (`index` 0) or moves to its next item. At its end, leaves it and clears `more`. */
qrt_status json_cursor_item(json_cursor *c, size_t index, bool *more, qrt_error *error);

/* Likewise for an object's members. `key` is NULL at the end, else valid until the next call. */
qrt_status json_cursor_member(json_cursor *c, size_t index, const char **key, qrt_error *error);

/* Fails unless only white space is left. */
qrt_status json_cursor_end(json_cursor *c, qrt_error *error);

#endif
