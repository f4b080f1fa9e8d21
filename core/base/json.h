/* JSON files, through jansson. */
#ifndef QRT_BASE_JSON_H
#define QRT_BASE_JSON_H

#include "core/base/memory.h"

#include <jansson.h>

#define MAX_JSON_BYTES ((size_t)256 << 20)

/* Both parse JSON into a value that the arena owns. Every number is read as a real, since
 * transformers writes integers such as 1e30 in full. Errors give the name, line and column. */
qrt_status json_read_file(arena *a, const char *path, json_t **root, qrt_error *error);
qrt_status json_read_bytes(arena *a, const char *name, const void *text, size_t size, json_t **root,
                           qrt_error *error);

/* As json_loadb, but unwinds if memory runs out, which it learns from errno being ENOMEM. Python
 * writes NaN and Infinity, which jansson cannot hold. They are read as "" and {}, so they do no
 * harm in a key that is not used, and are refused wherever a number is needed. */
json_t *json_parse(const void *text, size_t size, size_t flags, json_error_t *problem);

/* Serializes `json`. Unwinds if memory runs out, where json_dumps might silently drop a key. */
char *json_text(arena *a, const json_t *json, size_t flags);

/* Hands the reference `json` to the arena, and returns it. NULL counts as running out of memory. */
json_t *json_keep(arena *a, json_t *json);

/* Whether `json` is a whole number that a double holds exactly. */
bool json_whole_number(const json_t *json, int64_t *number);

#endif
