#include "core/formats/config.h"

#include <math.h>
#include <string.h>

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

qrt_status config_refuse_key(const char *path, const char *key, const char *problem,
                             qrt_error *error)
{
    return FAIL(error, QRT_UNSUPPORTED,
                "%s: \"%s\" %s. To run without it, name it in {ignore_setting}", path, key,
                problem);
}

static bool is_listed(const char *key, const char *const *const *lists)
{
    for (; *lists; lists++)
        for (const char *const *known = *lists; *known; known++)
            if (strcmp(*known, key) == 0)
                return true;
    return false;
}

qrt_status config_check_keys(const char *path, const json_t *object,
                             const char *const *const *known, qrt_error *error)
{
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)object, key, member)
        if (!json_is_null(member) && !is_listed(key, known))
            return config_refuse_key(path, key, "is a setting that qrt does not know", error);
    return QRT_OK;
}
