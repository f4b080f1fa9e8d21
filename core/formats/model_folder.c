#include "core/formats/model_folder.h"

#include "core/base/map.h"

#include <string.h>

struct model_folder {
    arena *arena;
    const char *path;
    const char *outer_path; /* what `path` was before model_folder_enter, or NULL */
    bool is_packed, is_used;
    map packed; /* a file's name -> its bytes */
    const char *const *ignored_keys;
    config_file config; /* its root is NULL until the file has been parsed */
};

model_folder *model_folder_at(arena *a, const char *path)
{
    if (!path)
        return NULL;
    const model_folder f = {a, .path = arena_text(a, path, strlen(path))};
    return arena_copy(a, &f, sizeof f);
}

model_folder *model_folder_packed(arena *a, const char *path)
{
    model_folder *f = model_folder_at(a, path);
    f->is_packed = true;
    return f;
}

void model_folder_add(model_folder *f, const char *name, bytes content)
{
    map_put(f->arena, &f->packed, name, strlen(name),
            arena_copy(f->arena, &content, sizeof content));
}

void model_folder_enter(model_folder *f, const char *subfolder)
{
    f->outer_path = f->path;
    f->path = path_join(f->arena, f->path, subfolder);
    f->config = (config_file){0};
}

static const char *path_of(arena *a, const model_folder *f, const char *name)
{
    const char *path = path_join(a, f->path, name);
    return !f->outer_path || file_exists(path) ? path : path_join(a, f->outer_path, name);
}

const char *model_folder_path(const model_folder *f)
{
    return f ? f->path : NULL;
}

bool model_folder_is_on_disk(const model_folder *f)
{
    return f && !f->is_packed;
}

bool model_folder_first_use(model_folder *f)
{
    const bool first = !f->is_used;
    f->is_used = true;
    return first;
}

static const bytes *find_packed(const model_folder *f, const char *name)
{
    return f ? map_get(&f->packed, name, strlen(name)) : NULL;
}

bool model_folder_has(const model_folder *f, const char *name)
{
    return model_folder_is_on_disk(f) ? file_exists(path_of(f->arena, f, name))
                                      : find_packed(f, name) != NULL;
}

const char *model_folder_place(arena *a, const model_folder *f, const char *name)
{
    if (model_folder_is_on_disk(f))
        return path_of(a, f, name);
    return f ? arena_printf(a, "%s in %s", name, f->path) : arena_printf(a, "%s", name);
}

qrt_status model_folder_bytes(arena *a, const model_folder *f, const char *name, bytes *content,
                              qrt_error *error)
{
    if (model_folder_is_on_disk(f))
        return file_load(a, model_folder_place(a, f, name), content, error);
    const bytes *found = find_packed(f, name);
    if (!found)
        return FAIL(error, QRT_NOT_FOUND, "%s is missing", model_folder_place(a, f, name));
    *content = *found;
    return QRT_OK;
}

qrt_status model_folder_text(arena *a, const model_folder *f, const char *name, size_t max_bytes,
                             char **text, size_t *size, qrt_error *error)
{
    const char *place = model_folder_place(a, f, name);
    if (model_folder_is_on_disk(f))
        return file_read_text(a, place, max_bytes, text, size, error);
    bytes content;
    TRY(model_folder_bytes(a, f, name, &content, error));
    if (content.size > max_bytes)
        return FAIL(error, QRT_UNSUPPORTED, "%s: larger than the limit of %zu MiB", place,
                    max_bytes >> 20);
    arena *own = arena_create(a);
    content.data = (const uint8_t *)arena_text(own, (const char *)content.data, content.size);
    return text_decode(a, own, place, NULL, content, text, size, error);
}

qrt_status model_folder_json(arena *a, const model_folder *f, const char *name, json_t **root,
                             qrt_error *error)
{
    arena *scratch = arena_create(a);
    char *text = NULL;
    size_t size = 0;
    qrt_status status = model_folder_text(scratch, f, name, MAX_JSON_BYTES, &text, &size, error);
    if (status == QRT_OK)
        status = json_read_bytes(a, model_folder_place(scratch, f, name), text, size, root, error);
    arena_destroy(scratch);
    return status;
}

static void drop_keys(json_t *root, const char *const *keys)
{
    if (!keys)
        return;
    for (const char *const *key = keys; *key; key++)
        json_object_del(root, *key);
    const char *name;
    json_t *part;
    json_object_foreach (root, name, part)
        drop_keys(part, keys);
}

qrt_status model_folder_settings(arena *a, const model_folder *f, const char *name,
                                 config_file *file, qrt_error *error)
{
    *file = (config_file){.path = model_folder_place(a, f, name)};
    if (!model_folder_has(f, name))
        return QRT_OK;
    TRY(model_folder_json(a, f, name, &file->root, error));
    if (!json_is_object(file->root))
        return FAIL(error, QRT_INVALID, "%s: expected a JSON object", file->path);
    if (strstr(name, "config"))
        drop_keys(file->root, f->ignored_keys);
    return QRT_OK;
}

void model_folder_ignore(model_folder *f, const char *const *keys)
{
    if (!f)
        return;
    f->ignored_keys = keys;
    drop_keys(f->config.root, keys);
}

qrt_status model_folder_config(model_folder *f, config_file *config, qrt_error *error)
{
    *config = f ? f->config : (config_file){.path = CONFIG_FILE};
    if (f && !config->root) {
        TRY(model_folder_settings(f->arena, f, CONFIG_FILE, config, error));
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
