/* Walks JSON text a value at a time. jansson's tree takes several times the memory of its text, so
 * a data file is never parsed whole. The text behind the cursor is not read again. */
#ifndef QRT_TASKS_JSON_CURSOR_H
#define QRT_TASKS_JSON_CURSOR_H

#include "core/base/json.h"
#include "core/base/span.h"

typedef struct json_cursor json_cursor;

json_cursor *json_cursor_open(arena *a, const char *path, span text);

/* Moves past white space, and gives the next character; NUL at the end. */
char json_cursor_peek(json_cursor *c);

size_t json_cursor_line(const json_cursor *c);

/* Where the text that has not been read starts. */
const char *json_cursor_rest(const json_cursor *c);

/* Parses one value, which lasts until the next call on the cursor. */
qrt_status json_cursor_value(json_cursor *c, json_t **value, qrt_error *error);

/* Moves into a list, if `index` is 0, or else on to its next item; or out of it, if no `more`. */
qrt_status json_cursor_item(json_cursor *c, size_t index, bool *more, qrt_error *error);

/* Likewise to the value of an object's member. `key` lasts until the next call, or is NULL. */
qrt_status json_cursor_member(json_cursor *c, size_t index, const char **key, qrt_error *error);

/* Fails unless only white space is left. */
qrt_status json_cursor_end(json_cursor *c, qrt_error *error);

#endif
