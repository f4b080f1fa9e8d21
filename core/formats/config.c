#include "core/formats/config.h"

#include "core/base/file.h"

#include <math.h>

qrt_status config_read(arena *a, const char *folder, const char *name, config_file *file,
                       qrt_error *error)
{
    *file = (config_file){.path = folder ? path_join(a, folder, name) : name};
    if (!folder || !file_exists(file->path))
        return QRT_OK;
    TRY(json_read_file(a, file->path, &file->root, error));
    if (!json_is_object(file->root))
        return FAIL(error, QRT_INVALID, "%s: expected a JSON object", file->path);
    return QRT_OK;
}

json_t *config_member(const json_t *object, const char *key)
{
    json_t *member = json_object_get(object, key);
    return json_is_null(member) ? NULL : member;
}

qrt_status member_switch(const char *path, const json_t *object, const char *key, bool *on,
                         qrt_error *error)
{
    const json_t *member = config_member(object, key);
    if (!member)
        return QRT_OK;
    if (!json_is_boolean(member))
        return FAIL(error, QRT_INVALID, "%s: \"%s\" must be true or false", path, key);
    *on = json_is_true(member);
    return QRT_OK;
}

qrt_status member_text(const char *path, const json_t *object, const char *key, const char **text,
                       qrt_error *error)
{
    const json_t *member = config_member(object, key);
    if (!member)
        return QRT_OK;
    if (!json_is_string(member))
        return FAIL(error, QRT_INVALID, "%s: \"%s\" must be text", path, key);
    *text = json_string_value(member);
    return QRT_OK;
}

qrt_status member_count(const char *path, const json_t *object, const char *key, size_t *count,
                        qrt_error *error)
{
    const json_t *member = config_member(object, key);
    if (!member)
        return QRT_OK;
    double number = json_number_value(member);
    if (!json_is_number(member) || number < 0 || number != floor(number))
        return FAIL(error, QRT_INVALID, "%s: \"%s\" must be a whole number from 0", path, key);
    *count = number > INT32_MAX ? SIZE_MAX : (size_t)number;
    return QRT_OK;
}

qrt_status member_within(const config_file *file, const char *key, size_t least, size_t most,
                         size_t *count, qrt_error *error)
{
    if (config_member(file->root, key) &&
        (member_count(file->path, file->root, key, count, NULL) != QRT_OK || *count < least ||
         *count > most))
        return FAIL(error, QRT_INVALID, "%s: \"%s\" must be a whole number from %zu to %zu",
                    file->path, key, least, most);
    return QRT_OK;
}
