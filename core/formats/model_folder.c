#include "core/formats/model_folder.h"

#include "core/base/file.h"

#include <string.h>

struct model_folder {
    arena *arena;
    const char *path;
    config_file config; /* its root is NULL until the file has been parsed */
};

model_folder *model_folder_at(arena *a, const char *path)
{
    if (!path)
        return NULL;
    const model_folder f = {a, .path = arena_text(a, path, strlen(path))};
    return arena_copy(a, &f, sizeof f);
}

const char *model_folder_path(const model_folder *f)
{
    return f ? f->path : NULL;
}

bool model_folder_has(const model_folder *f, const char *name)
{
    return f && file_exists(path_join(f->arena, f->path, name));
}

qrt_status model_folder_config(model_folder *f, config_file *config, qrt_error *error)
{
    *config = f ? f->config : (config_file){.path = CONFIG_FILE};
    if (f && !config->root) {
        TRY(config_read(f->arena, f->path, CONFIG_FILE, config, error));
        f->config = *config;
    }
    return QRT_OK;
}

/* In RoBERTa and its relatives, and in their exports, padding has the position `pad_token_id`, and
 * the first token has the next position. */
qrt_status model_first_position(const config_file *config, size_t *position, qrt_error *error)
{
    const char *type = "";
    size_t pad = 1;
    *position = 0;
    TRY(member_text(config->path, config->root, "model_type", &type, error));
    if (!strstr(type, "roberta") && strcmp(type, "camembert") != 0 && strcmp(type, "mpnet") != 0)
        return QRT_OK;
    TRY(member_count(config->path, config->root, "pad_token_id", &pad, error));
    *position = pad + 1;
    return QRT_OK;
}

bool model_pools_first_token(const config_file *config)
{
    const char *type = json_string_value(config_member(config->root, "model_type"));
    return type && (strcmp(type, "dinov2") == 0 || strcmp(type, "dinov2_with_registers") == 0);
}
