#include "tasks/tokenizer/parts.h"

#include <string.h>

const char *part_type(const json_t *part)
{
    const char *type = json_string_value(json_object_get(part, "type"));
    return type ? type : "none";
}

qrt_status part_require(const config_file *file, const char *part, const char *wanted,
                        const char *model, qrt_error *error)
{
    const char *type = part_type(config_member(file->root, part));
    if (strcmp(type, wanted) != 0)
        return FAIL(error, QRT_UNSUPPORTED, "%s: the %s is %s; with %s, qrt supports only %s",
                    file->path, part, type, model, wanted);
    return QRT_OK;
}

qrt_status part_refuse_setting(const config_file *file, const char *part, const char *key,
                               qrt_error *error)
{
    const json_t *setting = config_member(config_member(file->root, part), key);
    if (json_is_true(setting) || json_number_value(setting) != 0 || json_string_length(setting) > 0)
        return FAIL(error, QRT_UNSUPPORTED, "%s: qrt does not support the %s's setting \"%s\"",
                    file->path, part, key);
    return QRT_OK;
}
