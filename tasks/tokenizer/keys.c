#include "tasks/tokenizer/keys.h"

#include "core/formats/checkpoint/versions.h"
#include "tasks/tokenizer/added_tokens.h"
#include "tasks/tokenizer/parts.h"

/* ---- tokenizer_config.json ---- */

/* clang-format off */

/* These are read, and so is each key that ends in "_token" and holds one. */
static const char *const read_keys[] = {
    "add_prefix_space", "added_tokens_decoder", "additional_special_tokens", "backend",
    "clean_up_tokenization_spaces", "do_lower_case", "extra_ids", "extra_special_tokens",
    "from_slow", "legacy", "max_len", "model_input_names", "model_max_length",
    "model_specific_special_tokens", "padding_side", "split_special_tokens", "strip_accents",
    "tokenize_chinese_chars", "tokenizer_class", "trim_offsets", "truncation_side", NULL};

/* Unless they are false or empty. Each takes a part of the tokenizer from somewhere else. */
static const char *const refused_keys[] = {
    "fast_tokenizer_files", "fix_mistral_regex", "gguf_file", "init_inputs", "merges",
    "post_processor", "vocab", NULL};

/* Harmless: left over from a call, and replaced by the arguments of the next one. */
static const char *const call_keys[] = {
    "max_length", "pad_to_multiple_of", "pad_token_type_id", "padding", "return_tensors",
    "stride", "tokenizer_padding", "tokenizer_truncation", "truncation", "truncation_strategy",
    NULL};

/* Harmless: how the files were found and loaded. */
static const char *const loading_keys[] = {
    "_commit_hash", "_from_auto", "_from_pipeline", "cache_dir", "device_map", "files_loaded",
    "full_tokenizer_file", "is_local", "local_files_only", "merges_file", "name_or_path",
    "processor_class", "revision", "slow_tokenizer_class", "special_tokens_map_file",
    "subfolder", "tokenizer_file", "trust_remote_code", "use_fast", "verbose", "vocab_file",
    NULL};

/* Harmless: for slow tokenizers, chats, decoding BPE, or classes that qrt does not have. */
static const char *const unused_keys[] = {
    "add_bos_token", "add_eos_token", "auto_map", "chat_control_tokens", "chat_template",
    "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output",
    "do_basic_tokenize", "errors", "never_split", "response_schema", "response_template",
    "sanitize_control_tokens", "sp_model_kwargs", "unk_id", NULL};

/* clang-format on */

static bool is_set(const json_t *member)
{
    if (json_is_array(member) || json_is_object(member))
        return json_array_size(member) + json_object_size(member) > 0;
    return member && !json_is_false(member);
}

static qrt_status check_unknown_keys(arena *a, const config_file *file, qrt_error *error)
{
    LIST(const char *) token_keys = {0};
    const char *key;
    json_t *member;
    json_object_foreach (file->root, key, member)
        if (names_special_token(key, member))
            LIST_PUSH(a, token_keys, key);
    LIST_PUSH(a, token_keys, NULL);
    return config_check_keys(
        file->path, file->root,
        KEY_LISTS(read_keys, token_keys.items, refused_keys, call_keys, loading_keys, unused_keys),
        error);
}

qrt_status tokenizer_check_settings(arena *a, const config_file *file,
                                    const config_file *model_config, qrt_error *error)
{
    for (const char *const *key = refused_keys; *key; key++)
        if (is_set(config_member(file->root, *key)))
            return config_refuse_key(file->path, *key,
                                     "alters the tokenizer in a way that qrt lacks", error);
    const json_t *code = config_member(file->root, "auto_map");
    if (is_set(json_is_object(code) ? config_member(code, "AutoTokenizer") : code))
        return config_refuse_key(file->path, "auto_map", "names a tokenizer with custom code",
                                 error);
    return saved_after_key_lists(model_config) ? check_unknown_keys(a, file, error) : QRT_OK;
}

/* ---- tokenizer.json ---- */

#define FORMAT_VERSION "1.0"

enum { MAX_FIELDS = 10 };

typedef struct part_fields {
    const char *name;
    const char *fields[MAX_FIELDS]; /* up to the first NULL */
} part_fields;

static const part_fields file_fields = {"the file",
                                        {"version", "truncation", "padding", "added_tokens",
                                         "normalizer", "pre_tokenizer", "model", "post_processor",
                                         "decoder"}};
static const part_fields token_fields = {
    "an added token",
    {"id", "content", "special", "normalized", "single_word", "lstrip", "rstrip"}};

/* By type. The readers apply or refuse each field, but for these harmless ones. "str_rep" repeats
 * "replacement". ByteLevel's "trim_offsets" and RobertaProcessing's "add_prefix_space" only decide
 * whether an offset includes a space. BPE's last three are for unknown bytes, and there are none.
 */
static const part_fields typed_fields[] = {
    {"BertNormalizer", {"clean_text", "handle_chinese_chars", "strip_accents", "lowercase"}},
    {"Lowercase", {NULL}},
    {"Precompiled", {"precompiled_charsmap"}},
    {"Strip", {"strip_left", "strip_right"}},
    {"Replace", {"pattern", "content"}},
    {"BertPreTokenizer", {NULL}},
    {"WhitespaceSplit", {NULL}},
    {"Metaspace", {"replacement", "prepend_scheme", "split", "add_prefix_space", "str_rep"}},
    {"ByteLevel", {"add_prefix_space", "trim_offsets", "use_regex"}},
    {"TemplateProcessing", {"single", "pair", "special_tokens"}},
    {"BertProcessing", {"cls", "sep"}},
    {"RobertaProcessing", {"cls", "sep", "trim_offsets", "add_prefix_space"}},
    {"WordPiece", {"vocab", "unk_token", "continuing_subword_prefix", "max_input_chars_per_word"}},
    {"Unigram", {"vocab", "unk_id", "byte_fallback"}},
    {"BPE",
     {"vocab", "merges", "dropout", "continuing_subword_prefix", "end_of_word_suffix",
      "ignore_merges", "unk_token", "fuse_unk", "byte_fallback"}},
};

static bool has_field(const part_fields *known, const char *key)
{
    for (size_t i = 0; i < MAX_FIELDS && known->fields[i]; i++)
        if (strcmp(known->fields[i], key) == 0)
            return true;
    return strcmp(key, "type") == 0 || strcmp(key, "__type") == 0;
}

static qrt_status check_object(const char *path, json_t *object, const part_fields *known,
                               qrt_error *error)
{
    const char *key;
    json_t *member;
    json_object_foreach (object, key, member)
        if (!json_is_null(member) && !has_field(known, key))
            return FAIL(error, QRT_UNSUPPORTED, "%s: %s has the field %s, which qrt does not know",
                        path, known->name, span_quoted(span_of(key)).text);
    return QRT_OK;
}

static qrt_status check_step(const char *path, json_t *step, qrt_error *error)
{
    for (size_t i = 0; i < COUNT_OF(typed_fields); i++)
        if (strcmp(typed_fields[i].name, part_type(step)) == 0)
            return check_object(path, step, &typed_fields[i], error);
    return QRT_OK;
}

qrt_status tokenizer_check_fields(const config_file *file, qrt_error *error)
{
    /* Each part, with the name of its list if it can be a Sequence. */
    static const char *const parts[][2] = {{"normalizer", "normalizers"},
                                           {"pre_tokenizer", "pretokenizers"},
                                           {"model", NULL},
                                           {"post_processor", NULL}};
    const char *version = FORMAT_VERSION;
    TRY(member_text(file->path, file->root, "version", &version, error));
    if (strcmp(version, FORMAT_VERSION) != 0)
        return FAIL(error, QRT_UNSUPPORTED, "%s: qrt reads only \"version\" " FORMAT_VERSION,
                    file->path);
    TRY(check_object(file->path, file->root, &file_fields, error));
    const json_t *tokens = config_member(file->root, "added_tokens");
    for (size_t i = 0; i < json_array_size(tokens); i++)
        TRY(check_object(file->path, json_array_get(tokens, i), &token_fields, error));
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        json_t *part = config_member(file->root, parts[i][0]);
        TRY(check_step(file->path, part, error));
        const json_t *steps = parts[i][1] ? config_member(part, parts[i][1]) : NULL;
        for (size_t j = 0; j < json_array_size(steps); j++)
            TRY(check_step(file->path, json_array_get(steps, j), error));
    }
    /* Only Unigram decodes, so another model's decoder is harmless. */
    json_t *decoder = config_member(file->root, "decoder");
    return strcmp(part_type(decoder), "Metaspace") == 0 ? check_step(file->path, decoder, error)
                                                        : QRT_OK;
}
