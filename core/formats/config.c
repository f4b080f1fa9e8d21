#include "core/formats/config.h"

#include "core/base/file.h"

#include <math.h>

static bool has_config(arena *a, const char *folder)
{
    return folder && file_exists(path_join(a, folder, "config.json"));
}

const char *config_folder(arena *a, const char *model_folder, const char *tokenizer_folder)
{
    return !has_config(a, model_folder) && has_config(a, tokenizer_folder) ? tokenizer_folder
                                                                           : model_folder;
}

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
