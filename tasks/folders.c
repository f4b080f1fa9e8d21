#include "tasks/folders.h"

#include "core/formats/sentence/modules.h"
#include "tasks/generate/settings.h"
#include "tasks/image/saved_options.h"
#include "tasks/tokenizer/tokenizer.h"

static const char *const config_files[] = {CONFIG_FILE, GENERATION_CONFIG_FILE, NULL};

static bool has_any(const model_folder *f, const char *const *names)
{
    while (*names && !model_folder_has(f, *names))
        names++;
    return *names != NULL;
}

/* Any program may keep a config.json beside a model. This looks at the text, not at the parsed
 * JSON, so that a model's damaged file is still reported. */
static bool has_model_config(arena *a, const model_folder *f)
{
    static const char *const keys[] = {"\"model_type\"", "\"architecture", "\"id2label\"",
                                       "\"pretrained_cfg\""};
    arena *scratch = arena_create(a);
    char *text = NULL;
    size_t size;
    const qrt_status status =
        model_folder_text(scratch, f, CONFIG_FILE, MAX_JSON_BYTES, &text, &size, NULL);
    bool found = status != QRT_OK && model_folder_has(f, CONFIG_FILE);
    for (size_t i = 0; status == QRT_OK && i < COUNT_OF(keys); i++)
        found = found || strstr(text, keys[i]);
    arena_destroy(scratch);
    return found;
}

/* Takes from `f` what `into` lacks. */
static void fill(arena *a, task_folders *into, model_folder *f, bool named_by_user)
{
    const bool has_config = named_by_user || !model_folder_is_on_disk(f)
                                ? model_folder_has(f, CONFIG_FILE)
                                : has_model_config(a, f);
    if (!into->config && has_config)
        into->config = f;
    if (!into->tokenizer && has_any(f, tokenizer_files))
        into->tokenizer = f;
    if (!into->images && (has_any(f, image_settings_files) || (has_config && has_timm_settings(f))))
        into->images = f;
    if (!into->modules && folder_has_modules(f))
        into->modules = f;
}

task_folders task_folders_of(arena *a, const model *m, model_folder *given)
{
    task_folders found = {.tokenizer = given};
    fill(a, &found, m->folder, true);
    if (m->elsewhere.count > 0 && !model_folder_is_on_disk(m->elsewhere.items[0]))
        fill(a, &found, m->elsewhere.items[0], false); /* the files packed into the model */
    fill(a, &found, given, true);
    model_folder *named_images = found.images;
    for (size_t i = 0; i < m->elsewhere.count; i++)
        fill(a, &found, m->elsewhere.items[i], false);
    if (image_options_are_whole(a, m->graph))
        found.images = named_images;
    found.config = found.config ? found.config : m->folder;
    found.tokenizer = found.tokenizer ? found.tokenizer : m->folder;
    found.modules = found.modules ? found.modules : found.config;
    return found;
}

/* Whether the file is where exporters put the model of `folder`. Any other file may be one of
 * several models there. */
static bool is_model_of(arena *a, const model *m, const model_folder *folder)
{
    const char *file = m->graph->source, *name = basename(file);
    return m->folder || strcmp(name, "model.onnx") == 0 ||
           strcmp(name, "openvino_model.xml") == 0 ||
           same_file(path_join(a, path_folder(a, file), ".."), model_folder_path(folder));
}

qrt_status task_folders_open(arena *a, const model *m, model_folder *given,
                             const char *const *ignored_keys, task_folders *folders,
                             qrt_error *error)
{
    if (given && !folder_exists(model_folder_path(given)))
        return FAIL(error, QRT_NOT_FOUND, "%s: expected a folder with a tokenizer's files",
                    model_folder_path(given));
    *folders = task_folders_of(a, m, given);
    model_folder *const used[] = {folders->config, folders->tokenizer, folders->images,
                                  folders->modules};
    for (size_t i = 0; i < COUNT_OF(used); i++) {
        model_folder_ignore(used[i], ignored_keys);
        if (model_folder_is_on_disk(used[i]) && model_folder_first_use(used[i]) &&
            used[i] != given && used[i] != m->folder)
            (is_model_of(a, m, used[i]) ? log_info
                                        : log_choice)("%s takes its settings from the folder %s",
                                                      m->graph->source, model_folder_path(used[i]));
    }
    return QRT_OK;
}

static void list_present(arena *a, const model_folder *f, const char *const *names,
                         settings_files *files)
{
    for (; *names; names++)
        if (model_folder_has(f, *names))
            LIST_PUSH(a, *files, (settings_file){f, *names, *names});
}

static void list_tokenizer_config(arena *a, task_folders folders, settings_files *files)
{
    model_folder *f = folders.tokenizer;
    if (model_folder_has(f, TOKENIZER_OWN_CONFIG))
        LIST_PUSH(a, *files, (settings_file){f, TOKENIZER_OWN_CONFIG, TOKENIZER_OWN_CONFIG});
    else if (has_any(f, tokenizer_files) && tokenizer_needs_own_config(f, folders.config))
        LIST_PUSH(a, *files,
                  (settings_file){model_folder_has(f, CONFIG_FILE) ? f : NULL, CONFIG_FILE,
                                  TOKENIZER_OWN_CONFIG});
}

qrt_status task_folders_list(arena *a, task_folders folders, settings_files *files,
                             qrt_error *error)
{
    *files = (settings_files){0};
    list_present(a, folders.config, config_files, files);
    list_present(a, folders.images, image_settings_files, files);
    list_present(a, folders.tokenizer, tokenizer_files, files);
    list_tokenizer_config(a, folders, files);
    entry_names names;
    TRY(modules_list_files(a, folders.modules, &names, error));
    LIST_PUSH(a, names, NULL);
    list_present(a, folders.modules, names.items, files);
    return QRT_OK;
}
