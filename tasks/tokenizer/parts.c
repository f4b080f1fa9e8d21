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

/* ---- Steps ---- */

static part_steps steps_of(const config_file *file, const char *name, const char *list)
{
    const json_t *part = config_member(file->root, name);
    if (strcmp(part_type(part), "Sequence") != 0)
        return (part_steps){.single = part, .count = part != NULL};
    const json_t *sequence = json_object_get(part, list);
    return (part_steps){.sequence = sequence, .count = json_array_size(sequence)};
}

part_steps pre_tokenizer_steps(const config_file *file)
{
    return steps_of(file, "pre_tokenizer", "pretokenizers");
}

part_steps normalizer_steps(const config_file *file)
{
    part_steps s = steps_of(file, "normalizer", "normalizers");
    take_step(&s, "Lowercase");
    return s;
}

bool normalizer_lowers_first(const config_file *file)
{
    return normalizer_steps(file).taken > 0;
}

const json_t *next_step(const part_steps *s)
{
    if (s->taken == s->count)
        return NULL;
    return s->single ? s->single : json_array_get(s->sequence, s->taken);
}

const json_t *take_step(part_steps *s, const char *type)
{
    const json_t *step = next_step(s);
    if (strcmp(part_type(step), type) != 0)
        return NULL;
    s->taken++;
    return step;
}

qrt_status refuse_more_normalizers(const config_file *file, const part_steps *s, const char *model,
                                   const char *supported, qrt_error *error)
{
    if (!next_step(s))
        return QRT_OK;
    return FAIL(error, QRT_UNSUPPORTED,
                "%s: the normalizer has the step %s; with %s, qrt supports only %s", file->path,
                part_type(next_step(s)), model, supported);
}
