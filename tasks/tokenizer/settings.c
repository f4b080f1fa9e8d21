#include "tasks/tokenizer/settings.h"

#include "core/base/settings.h"
#include "core/formats/checkpoint/versions.h"
#include "tasks/tokenizer/keys.h"
#include "tasks/tokenizer/tokenizer.h"

#include <stdlib.h>

#define DEFAULT_EXTRA_IDS 100
#define MAX_EXTRA_IDS 65536

static const char *const special_keys[SPECIAL_COUNT] = {
    "bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"};

/* Whether the class uses tokenizer.json unchanged. TokenizersBackend is transformers 5's name. */
static bool is_generic_class(const char *name)
{
    return strstr(name, "PreTrainedTokenizer") == name || strcmp(name, "TokenizersBackend") == 0;
}

/* Version 5 writes "backend", and leaves the added tokens to tokenizer.json. Version 4 always lists
 * them, and keeps the "backend" of a folder that it saves again. A model that 5 saved is also used
 * with 5, wherever its tokenizer's files came from. */
static bool is_version_5(const config_file *file, const config_file *model_config)
{
    const char *class = json_string_value(config_member(file->root, "tokenizer_class"));
    return saved_by_transformers_5(model_config) ||
           (class && strcmp(class, "TokenizersBackend") == 0) ||
           (config_member(file->root, "backend") &&
            !config_member(file->root, "added_tokens_decoder"));
}

/* Finds the tokenizer's class as AutoTokenizer does. If no class is named, the files decide: a
 * tokenizer.json is BERT's if tokenizer_config.json has "do_lower_case". */
static qrt_status read_family(const model_folder *folder, const config_file *config, bool has_json,
                              tokenizer_settings *s, qrt_error *error)
{
    const char *name = NULL;
    TRY(member_text(s->file.path, s->file.root, "tokenizer_class", &name, error));
    if (!name) {
        TRY(member_text(config->path, config->root, "model_type", &name, error));
        TRY(member_text(config->path, config->root, "tokenizer_class", &name, error));
    }
    if (!name && has_json && config_member(s->file.root, "do_lower_case"))
        name = "bert";
    if (name)
        s->family = family_named(name);
    else if (!has_json)
        s->family = family_of_files(folder);
    if (s->family && !has_json && !tokenizer_styles[s->family->style].file)
        s->family = NULL;
    bool generic = !name || (has_json && is_generic_class(name));
    s->foreign_class = s->family || generic ? NULL : name;
    s->rebuilds = s->version_5 && s->family;
    return QRT_OK;
}

/* In version 4, any value of T5's "add_prefix_space" implies "from_slow". */
static qrt_status read_source(const model_folder *folder, tokenizer_settings *s, qrt_error *error)
{
    bool asked = false;
    TRY(member_switch(s->file.path, s->file.root, "from_slow", &asked, error));
    asked = asked || (has_style(s, STYLE_T5) && config_member(s->file.root, "add_prefix_space"));
    s->prefers_slow = asked && !s->version_5 && s->family && family_has_files(s->family, folder);
    return QRT_OK;
}

static void set_default_specials(tokenizer_settings *s)
{
    const style_defaults *style = &tokenizer_styles[s->family->style];
    for (int i = 0; i < SPECIAL_COUNT; i++)
        s->special[i] = (added_token){.content = style->special[i], .special = true};
    s->special[SPECIAL_MASK].lstrip = style->mask_takes_space[s->version_5];
}

static qrt_status read_extra_ids(arena *a, tokenizer_settings *s, qrt_error *error)
{
    s->extra_ids = DEFAULT_EXTRA_IDS;
    TRY(member_count(s->file.path, s->file.root, "extra_ids", &s->extra_ids, error));
    if (s->extra_ids > MAX_EXTRA_IDS)
        return FAIL(error, QRT_UNSUPPORTED, "%s: \"extra_ids\" is over %d", s->file.path,
                    MAX_EXTRA_IDS);
    for (size_t i = 0; i < s->extra_ids; i++)
        LIST_PUSH(a, s->more_special,
                  (added_token){.content = extra_id_token(a, i), .special = true});
    return QRT_OK;
}

static qrt_status add_special(arena *a, const char *path, const json_t *saved,
                              tokenizer_settings *s, qrt_error *error)
{
    added_token token;
    TRY(added_token_read(path, saved, true, &token, error));
    LIST_PUSH(a, s->more_special, token);
    return QRT_OK;
}

/* The member is a list of tokens, or an object that gives each a name. */
static qrt_status add_specials(arena *a, const config_file *file, const char *key,
                               tokenizer_settings *s, qrt_error *error)
{
    json_t *tokens = config_member(file->root, key);
    for (size_t i = 0; i < json_array_size(tokens); i++)
        TRY(add_special(a, file->path, json_array_get(tokens, i), s, error));
    const char *name;
    json_t *saved;
    json_object_foreach (tokens, name, saved)
        TRY(add_special(a, file->path, saved, s, error));
    return QRT_OK;
}

/* Version 5 renamed "additional_special_tokens", and takes any key such as "image_token". */
static qrt_status read_more_specials(arena *a, const config_file *file, tokenizer_settings *s,
                                     qrt_error *error)
{
    if (s->version_5) {
        const char *key;
        json_t *saved;
        json_object_foreach (file->root, key, saved)
            if (names_special_token(key, saved))
                TRY(add_special(a, file->path, saved, s, error));
        TRY(add_specials(a, file, "model_specific_special_tokens", s, error));
    }
    if (json_array_size(config_member(file->root, "extra_special_tokens")) == 0)
        TRY(add_specials(a, file, "additional_special_tokens", s, error));
    return add_specials(a, file, "extra_special_tokens", s, error);
}

static qrt_status read_specials(arena *a, const config_file *file, tokenizer_settings *s,
                                qrt_error *error)
{
    for (int i = 0; i < SPECIAL_COUNT; i++) {
        const json_t *saved = config_member(file->root, special_keys[i]);
        if (!saved)
            continue;
        /* A token that is saved as a plain string keeps its class's default for `lstrip`. */
        bool lstrip = json_is_string(saved) && s->special[i].lstrip;
        TRY(added_token_read(file->path, saved, true, &s->special[i], error));
        s->special[i].lstrip = s->special[i].lstrip || lstrip;
    }
    return read_more_specials(a, file, s, error);
}

/* {"30522": {"content": ...}, ...} */
static qrt_status read_added_by_id(arena *a, json_t *saved, tokenizer_settings *s, qrt_error *error)
{
    const char *what = arena_printf(a, "%s: an id of \"added_tokens_decoder\"", s->file.path);
    const char *key;
    json_t *item;
    json_object_foreach (saved, key, item) {
        int64_t id;
        added_token token;
        TRY(parse_integer(what, key, 0, INT32_MAX, &id, error));
        TRY(added_token_read(s->file.path, item, false, &token, error));
        token.id = (int32_t)id;
        LIST_PUSH(a, s->added, token);
    }
    s->added_replace = true;
    return QRT_OK;
}

/* The contents of all the special tokens, as the keys of an object. */
static json_t *special_contents(arena *a, const tokenizer_settings *s)
{
    json_t *contents = json_keep(a, json_object());
    for (size_t i = 0; i < SPECIAL_COUNT + s->more_special.count; i++) {
        const added_token *token =
            i < SPECIAL_COUNT ? &s->special[i] : &s->more_special.items[i - SPECIAL_COUNT];
        if (token->content && json_object_set_new(contents, token->content, json_true()) != 0)
            out_of_memory();
    }
    return contents;
}

/* special_tokens_map.json, and added_tokens.json: {"token": 30522, ...} */
static qrt_status read_older_files(arena *a, const model_folder *folder, tokenizer_settings *s,
                                   qrt_error *error)
{
    config_file file;
    TRY(model_folder_settings(a, folder, "special_tokens_map.json", &file, error));
    TRY(read_specials(a, &file, s, error));
    TRY(model_folder_settings(a, folder, "added_tokens.json", &file, error));
    const json_t *special = special_contents(a, s);
    const char *content;
    json_t *number;
    json_object_foreach (file.root, content, number) {
        size_t id = 0;
        added_token token;
        TRY(member_count(file.path, file.root, content, &id, error));
        TRY(added_token_read(file.path, json_keep(a, json_string(content)),
                             json_object_get(special, content), &token, error));
        token.id = id > INT32_MAX ? INT32_MAX : (int32_t)id;
        LIST_PUSH(a, s->added, token);
    }
    return QRT_OK;
}

static int compare_ids(const void *left, const void *right)
{
    int32_t l = ((const added_token *)left)->id;
    int32_t r = ((const added_token *)right)->id;
    return (l > r) - (l < r);
}

static qrt_status read_tokens(arena *a, const model_folder *folder, tokenizer_settings *s,
                              qrt_error *error)
{
    if (s->family)
        set_default_specials(s);
    TRY(read_specials(a, &s->file, s, error));
    json_t *by_id = config_member(s->file.root, "added_tokens_decoder");
    TRY(by_id ? read_added_by_id(a, by_id, s, error) : read_older_files(a, folder, s, error));
    if (has_style(s, STYLE_T5))
        TRY(read_extra_ids(a, s, error));
    if (s->added.count > 0)
        qsort(s->added.items, s->added.count, sizeof(added_token), compare_ids);
    return QRT_OK;
}

static bool gives_types(const tokenizer_settings *s)
{
    const json_t *names = config_member(s->file.root, "model_input_names");
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (name && strcmp(name, "token_type_ids") == 0)
            return true;
    }
    return !names && (s->family ? s->family->gives_types : !s->version_5);
}

static bool is_same_member(const config_file *left, const config_file *right, const char *key)
{
    const json_t *l = config_member(left->root, key), *r = config_member(right->root, key);
    return l == r || json_equal(l, r);
}

bool tokenizer_needs_own_config(model_folder *folder, model_folder *other)
{
    config_file own, given;
    if (folder == other || model_folder_config(folder, &own, NULL) != QRT_OK ||
        model_folder_config(other, &given, NULL) != QRT_OK)
        return false;
    return !is_same_member(&own, &given, "model_type") ||
           !is_same_member(&own, &given, "tokenizer_class") ||
           saved_by_transformers_5(&own) != saved_by_transformers_5(&given) ||
           saved_after_key_lists(&own) != saved_after_key_lists(&given);
}

qrt_status tokenizer_settings_read(arena *a, model_folder *folder, bool has_json,
                                   json_t *changed_keys, tokenizer_settings *settings,
                                   qrt_error *error)
{
    *settings = (tokenizer_settings){.max_length = SIZE_MAX};
    TRY(model_folder_settings(a, folder, "tokenizer_config.json", &settings->file, error));
    if (json_object_size(changed_keys) > 0) {
        if (!settings->file.root)
            settings->file.root = json_keep(a, json_object());
        if (json_object_update(settings->file.root, changed_keys) != 0)
            out_of_memory();
    }
    config_file config;
    TRY(model_folder_settings(a, folder, TOKENIZER_OWN_CONFIG, &config, error));
    if (!config.root)
        TRY(model_folder_config(folder, &config, error));
    settings->version_5 = is_version_5(&settings->file, &config);
    TRY(read_family(folder, &config, has_json, settings, error));
    if (!settings->foreign_class)
        TRY(tokenizer_check_settings(a, &settings->file, &config, error));
    TRY(read_source(folder, settings, error));
    TRY(read_tokens(a, folder, settings, error));
    settings->gives_types = gives_types(settings);

    const char *path = settings->file.path;
    const json_t *root = settings->file.root;
    TRY(member_count(path, root, "max_len", &settings->max_length, error));
    TRY(member_count(path, root, "model_max_length", &settings->max_length, error));
    TRY(member_text(path, root, "truncation_side", &settings->truncation_side, error));
    TRY(member_text(path, root, "padding_side", &settings->padding_side, error));
    TRY(member_switch(path, root, "clean_up_tokenization_spaces", &settings->cleans_up, error));
    return member_switch(path, root, "split_special_tokens", &settings->split_special_tokens,
                         error);
}
