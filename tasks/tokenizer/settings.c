#include "tasks/tokenizer/settings.h"

#include "core/base/settings.h"

#include <stdlib.h>
#include <strings.h>

static const bert_family families[] = {
    {.name = "bert", .gives_types = true},
    {.name = "convbert", .gives_types = true},
    {.name = "distilbert"},
    {.name = "dpr", .gives_types = true},
    {.name = "DPRContextEncoder", .gives_types = true},
    {.name = "DPRQuestionEncoder", .gives_types = true},
    {.name = "electra", .gives_types = true},
    {.name = "ernie", .gives_types = true},
    {.name = "layoutlm", .gives_types = true},
    {.name = "megatron-bert", .gives_types = true},
    {.name = "mobilebert", .gives_types = true},
    {.name = "mpnet", .mpnet = true},
    {.name = "nezha", .gives_types = true},
    {.name = "qdqbert", .gives_types = true},
    {.name = "retribert"},
    {.name = "squeezebert", .gives_types = true},
};

static const struct {
    const char *key, *bert, *mpnet;
} specials[SPECIAL_COUNT] = {
    [SPECIAL_BOS] = {"bos_token", NULL, "<s>"},
    [SPECIAL_EOS] = {"eos_token", NULL, "</s>"},
    [SPECIAL_UNK] = {"unk_token", "[UNK]", "[UNK]"},
    [SPECIAL_SEP] = {"sep_token", "[SEP]", "</s>"},
    [SPECIAL_PAD] = {"pad_token", "[PAD]", "<pad>"},
    [SPECIAL_CLS] = {"cls_token", "[CLS]", "<s>"},
    [SPECIAL_MASK] = {"mask_token", "[MASK]", "<mask>"},
};

/* `name` is a model type, or a class such as "DistilBertTokenizerFast". */
static const bert_family *find_family(const char *name)
{
    const char *ending = strstr(name, "Tokenizer");
    size_t length = ending ? (size_t)(ending - name) : strlen(name);
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (strlen(families[i].name) == length && strncasecmp(families[i].name, name, length) == 0)
            return &families[i];
    return NULL;
}

/* The classes that take tokenizer.json as it is; the second is transformers 5's. */
static bool is_generic_class(const char *name)
{
    return strstr(name, "PreTrainedTokenizer") == name || strcmp(name, "TokenizersBackend") == 0;
}

/* Finds the class where AutoTokenizer does. Where none is named, a vocab.txt is BERT's, and so is
 * a tokenizer whose settings have BERT's switch. */
static qrt_status read_family(arena *a, const char *folder, bool has_json, tokenizer_settings *s,
                              qrt_error *error)
{
    const char *name = NULL;
    TRY(member_text(s->file.path, s->file.root, "tokenizer_class", &name, error));
    if (!name) {
        config_file config;
        TRY(config_read(a, folder, "config.json", &config, error));
        TRY(member_text(config.path, config.root, "model_type", &name, error));
        TRY(member_text(config.path, config.root, "tokenizer_class", &name, error));
    }
    if (!name && (!has_json || config_member(s->file.root, "do_lower_case")))
        name = "bert";
    s->family = name ? find_family(name) : NULL;
    bool generic = !name || (has_json && is_generic_class(name));
    s->foreign_class = s->family || generic ? NULL : name;
    return QRT_OK;
}

static void set_default_specials(tokenizer_settings *s)
{
    for (int i = 0; i < SPECIAL_COUNT; i++) {
        const char *content = s->family->mpnet ? specials[i].mpnet : specials[i].bert;
        s->special[i] = (added_token){.content = content, .special = true};
    }
}

static qrt_status read_specials(arena *a, const config_file *file, tokenizer_settings *s,
                                qrt_error *error)
{
    for (int i = 0; i < SPECIAL_COUNT; i++) {
        const json_t *saved = config_member(file->root, specials[i].key);
        if (saved)
            TRY(added_token_read(file->path, saved, true, &s->special[i], error));
    }
    const json_t *more = config_member(file->root, "additional_special_tokens");
    for (size_t i = 0; i < json_array_size(more); i++) {
        added_token token;
        TRY(added_token_read(file->path, json_array_get(more, i), true, &token, error));
        LIST_PUSH(a, s->more_special, token);
    }
    return QRT_OK;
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
static qrt_status read_older_files(arena *a, const char *folder, tokenizer_settings *s,
                                   qrt_error *error)
{
    config_file file;
    TRY(config_read(a, folder, "special_tokens_map.json", &file, error));
    TRY(read_specials(a, &file, s, error));
    TRY(config_read(a, folder, "added_tokens.json", &file, error));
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

static qrt_status read_tokens(arena *a, const char *folder, tokenizer_settings *s, qrt_error *error)
{
    if (s->family)
        set_default_specials(s);
    TRY(read_specials(a, &s->file, s, error));
    json_t *by_id = config_member(s->file.root, "added_tokens_decoder");
    TRY(by_id ? read_added_by_id(a, by_id, s, error) : read_older_files(a, folder, s, error));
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
    return !names && (!s->family || s->family->gives_types);
}

qrt_status tokenizer_settings_read(arena *a, const char *folder, bool has_json,
                                   tokenizer_settings *settings, qrt_error *error)
{
    *settings = (tokenizer_settings){.max_length = SIZE_MAX};
    TRY(config_read(a, folder, "tokenizer_config.json", &settings->file, error));
    TRY(read_family(a, folder, has_json, settings, error));
    TRY(read_tokens(a, folder, settings, error));
    settings->gives_types = gives_types(settings);

    const char *path = settings->file.path;
    const json_t *root = settings->file.root;
    TRY(member_count(path, root, "max_len", &settings->max_length, error));
    TRY(member_count(path, root, "model_max_length", &settings->max_length, error));
    TRY(member_text(path, root, "truncation_side", &settings->truncation_side, error));
    return member_switch(path, root, "split_special_tokens", &settings->split_special_tokens,
                         error);
}
