#include "core/base/report.h"

#include "core/base/span.h"

#include <math.h>
#include <string.h>
#include <utf8proc.h>

#define REPLACEMENT_CHARACTER "\xEF\xBF\xBD"

json_t *text_json(arena *a, const char *text)
{
    if (!text)
        return json_null();
    char *valid = ARENA_NEW(a, char, strlen(text) * strlen(REPLACEMENT_CHARACTER) + 1);
    char *end = valid;
    while (*text) {
        if (strncmp(text, INNER_NUL, strlen(INNER_NUL)) == 0) {
            *end++ = '\0';
            text += strlen(INNER_NUL);
            continue;
        }
        utf8proc_int32_t code;
        const utf8proc_ssize_t length = utf8proc_iterate((const uint8_t *)text, -1, &code);
        end = length > 0 ? mempcpy(end, text, length) : stpcpy(end, REPLACEMENT_CHARACTER);
        text += length > 0 ? length : 1;
    }
    return json_stringn(valid, (size_t)(end - valid));
}

json_t *number_json(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *count_json(size_t count)
{
    return json_integer((json_int_t)count);
}

json_t *put(json_t *object, const char *key, json_t *item)
{
    if (json_object_set_new(object, key, item) != 0)
        out_of_memory();
    return item;
}

json_t *append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) != 0)
        out_of_memory();
    return item;
}
