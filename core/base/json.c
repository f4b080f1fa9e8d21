#include "core/base/json.h"

#include "core/base/file.h"

#include <math.h>

static void release_json(void *json)
{
    json_decref(json);
}

json_t *json_keep(arena *a, json_t *json)
{
    if (!json)
        out_of_memory();
    arena_defer(a, release_json, json);
    return json;
}

qrt_status json_read_bytes(arena *a, const char *name, const void *text, size_t size, json_t **root,
                           qrt_error *error)
{
    json_error_t problem;
    json_t *json = json_parse(text, size, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &problem);
    if (!json)
        return FAIL(error, QRT_INVALID, "%s:%d:%d: not valid JSON: %s", name, problem.line,
                    problem.column, problem.text);
    *root = json_keep(a, json);
    return QRT_OK;
}

qrt_status json_read_file(arena *a, const char *path, json_t **root, qrt_error *error)
{
    arena *scratch = arena_create(a);
    char *text = NULL;
    size_t size = 0;
    qrt_status status = file_read_text(scratch, path, MAX_JSON_BYTES, &text, &size, error);
    if (status == QRT_OK)
        status = json_read_bytes(a, path, text, size, root, error);
    arena_destroy(scratch);
    return status;
}

char *json_text(arena *a, const json_t *json, size_t flags)
{
    const size_t length = json_dumpb(json, NULL, 0, flags);
    char *text = arena_alloc(a, length + 1, 1);
    if (length == 0 || json_dumpb(json, text, length, flags) != length)
        out_of_memory();
    return text;
}

bool json_whole_number(const json_t *json, int64_t *number)
{
    double real = json_number_value(json);
    if (!json_is_number(json) || real != floor(real) || fabs(real) > 0x1p53)
        return false;
    *number = (int64_t)real;
    return true;
}
