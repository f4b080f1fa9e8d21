#include "core/formats/sentence/arguments.h"

#include <string.h>

/* These say where files come from. */
static const char *const hub_keys[] = {
    "trust_remote_code", "revision",         "code_revision",  "token",   "cache_dir",
    "subfolder",         "local_files_only", "force_download", "proxies", NULL};

/* Gives a copy of the object that `file` has under `key`, or else under `other_key`. Its path, for
 * messages, includes the key. */
static qrt_status read_object(arena *a, const config_file *file, const char *key,
                              const char *other_key, config_file *result, qrt_error *error)
{
    if (other_key && !config_member(file->root, key))
        key = other_key;
    json_t *object = config_member(file->root, key);
    if (object && !json_is_object(object))
        return FAIL(error, QRT_INVALID, "%s: \"%s\" must be an object", file->path, key);
    *result = (config_file){arena_printf(a, "%s, in \"%s\"", file->path, key),
                            json_keep(a, object ? json_copy(object) : json_object())};
    return QRT_OK;
}

static void set_member(json_t *object, const char *key, json_t *member)
{
    if (member && json_object_set(object, key, member) != 0)
        out_of_memory();
}

/* ---- Loading the model ---- */

/* These choose the precision, the device, the kernels or further outputs, or matter to training. */
static const char *const harmless_model_keys[] = {"torch_dtype",
                                                  "dtype",
                                                  "device_map",
                                                  "low_cpu_mem_usage",
                                                  "use_safetensors",
                                                  "weights_only",
                                                  "attn_implementation",
                                                  "_attn_implementation",
                                                  "unpad_inputs",
                                                  "use_memory_efficient_attention",
                                                  "reference_compile",
                                                  "use_kernels",
                                                  "provider",
                                                  "export",
                                                  "add_pooling_layer",
                                                  "use_cache",
                                                  "return_dict",
                                                  "output_hidden_states",
                                                  "output_attentions",
                                                  "gradient_checkpointing",
                                                  "hidden_dropout_prob",
                                                  "attention_probs_dropout_prob",
                                                  "classifier_dropout",
                                                  "dropout",
                                                  "dropout_rate",
                                                  "attention_dropout",
                                                  NULL};

qrt_status check_model_arguments(arena *a, const model_folder *folder, const config_file *file,
                                 qrt_error *error)
{
    const char *const *const *harmless = KEY_LISTS(hub_keys, harmless_model_keys);
    config_file given, config = {0};
    TRY(read_object(a, file, "model_args", "model_kwargs", &given, error));
    TRY(config_check_keys(given.path, given.root, harmless, error));

    TRY(read_object(a, file, "config_args", "config_kwargs", &given, error));
    if (json_object_size(given.root) > 0)
        TRY(model_folder_settings(a, folder, CONFIG_FILE, &config, error));
    const char *key;
    json_t *saved;
    json_object_foreach (config.root, key, saved)
        if (json_equal(saved, json_object_get(given.root, key)))
            json_object_del(given.root, key);
    return config_check_keys(given.path, given.root, harmless, error);
}

/* ---- Loading the tokenizer ---- */

/* These mean what they mean in tokenizer_config.json. */
static const char *const tokenizer_keys[] = {"model_max_length",  "do_lower_case",
                                             "strip_accents",     "tokenize_chinese_chars",
                                             "add_prefix_space",  "truncation_side",
                                             "padding_side",      "split_special_tokens",
                                             "model_input_names", NULL};

/* A tokenizer keeps the last five without using them: only a call's own arguments count. */
static const char *const harmless_tokenizer_keys[] = {"use_fast", "clean_up_tokenization_spaces",
                                                      "verbose",  "max_length",
                                                      "padding",  "truncation",
                                                      "stride",   "return_tensors",
                                                      NULL};

qrt_status read_tokenizer_arguments(arena *a, const sentence_settings *s, sentence_text *text,
                                    qrt_error *error)
{
    config_file given;
    TRY(read_object(a, &s->transformer, "tokenizer_args", "processor_kwargs", &given, error));
    text->tokenizer_keys = json_keep(a, json_object());
    for (const char *const *key = tokenizer_keys; *key; key++)
        set_member(text->tokenizer_keys, *key, json_object_get(given.root, *key));
    /* Versions 5.0 to 5.3 prefer "max_seq_length". No version saves these arguments, so in a folder
     * that is older still, someone added this one later and meant it to apply. */
    if (!(s->is_old && s->is_from_5 && text->max_length))
        TRY(member_count(given.path, given.root, "model_max_length", &text->max_length, error));
    return config_check_keys(given.path, given.root,
                             KEY_LISTS(tokenizer_keys, harmless_tokenizer_keys, hub_keys), error);
}

/* ---- Calling the tokenizer ---- */

static const char *const call_keys[] = {"max_length",
                                        "truncation",
                                        "add_special_tokens",
                                        "split_special_tokens",
                                        "return_token_type_ids",
                                        "padding",
                                        "padding_side",
                                        "pad_to_multiple_of",
                                        "return_overflowing_tokens",
                                        "is_split_into_words",
                                        NULL};

static const char *const harmless_call_keys[] = {"return_tensors",
                                                 "return_attention_mask",
                                                 "return_special_tokens_mask",
                                                 "return_offsets_mapping",
                                                 "return_length",
                                                 "stride",
                                                 "verbose",
                                                 "logits_to_keep",
                                                 NULL};

static bool member_is(const json_t *object, const char *key, const char *text)
{
    const char *given = json_string_value(json_object_get(object, key));
    return given && strcmp(given, text) == 0;
}

static qrt_status read_truncation(const config_file *call, sentence_text *text, qrt_error *error)
{
    const char *key = "truncation";
    const json_t *given = json_object_get(call->root, key);
    TRY(member_count(call->path, call->root, "max_length", &text->max_length, error));
    if (json_is_false(given) || json_is_null(given) ||
        member_is(call->root, key, "do_not_truncate"))
        text->max_length = SIZE_MAX;
    else if (member_is(call->root, key, "only_first"))
        text->truncated_text = 1;
    else if (member_is(call->root, key, "only_second"))
        text->truncated_text = 2;
    else if (given && !json_is_true(given) && !member_is(call->root, key, "longest_first"))
        return config_refuse_key(call->path, key, "is not a strategy that qrt knows", error);
    return QRT_OK;
}

/* qrt gives the answer for a text alone in its batch, which has no padding unless the call asks
 * for some. That padding matters if it moves the text's positions or counts as part of the prompt,
 * or if there is no mask to hide it. */
static qrt_status check_padding(arena *a, const model_folder *folder, const config_file *call,
                                bool leaves_out_prefix, const sentence_text *text, qrt_error *error)
{
    const char *key =
        member_is(call->root, "padding", "max_length") ? "padding" : "pad_to_multiple_of";
    if (!config_member(call->root, key))
        return QRT_OK;
    config_file saved;
    const char *side = "right";
    TRY(model_folder_settings(a, folder, "tokenizer_config.json", &saved, error));
    TRY(member_text(saved.path, saved.root, "padding_side", &side, error));
    TRY(member_text(call->path, text->tokenizer_keys, "padding_side", &side, error));
    TRY(member_text(call->path, call->root, "padding_side", &side, error));
    if (strcmp(side, "right") != 0 || leaves_out_prefix ||
        json_is_false(config_member(call->root, "return_attention_mask")))
        return config_refuse_key(call->path, key, "adds padding that changes this model's answers",
                                 error);
    return QRT_OK;
}

static void set_token_types(arena *a, bool given, sentence_text *text)
{
    set_member(text->tokenizer_keys, "model_input_names",
               json_keep(a, json_pack("[sss*]", "input_ids", "attention_mask",
                                      given ? "token_type_ids" : NULL)));
}

qrt_status read_processing_arguments(arena *a, const model_folder *folder, const config_file *file,
                                     bool leaves_out_prefix, sentence_text *text, qrt_error *error)
{
    /* Its other parts are for other kinds of input. */
    config_file all, call, common;
    TRY(read_object(a, file, "processing_kwargs", NULL, &all, error));
    TRY(read_object(a, &all, "text", NULL, &call, error));
    TRY(read_object(a, &all, "common", NULL, &common, error));
    if (json_object_update(call.root, common.root) != 0)
        out_of_memory();
    call.path = all.path;

    bool adds_special = true, gives_types = false;
    TRY(read_truncation(&call, text, error));
    TRY(member_switch(call.path, call.root, "add_special_tokens", &adds_special, error));
    text->omits_special_tokens = !adds_special;
    TRY(member_switch(call.path, call.root, "return_token_type_ids", &gives_types, error));
    if (config_member(call.root, "return_token_type_ids"))
        set_token_types(a, gives_types, text);
    set_member(text->tokenizer_keys, "split_special_tokens",
               config_member(call.root, "split_special_tokens"));

    static const char *const lacked[] = {"return_overflowing_tokens", "is_split_into_words"};
    for (size_t i = 0; i < COUNT_OF(lacked); i++)
        if (json_is_true(config_member(call.root, lacked[i])))
            return config_refuse_key(call.path, lacked[i], "is on, and qrt lacks it", error);
    TRY(check_padding(a, folder, &call, leaves_out_prefix, text, error));
    return config_check_keys(call.path, call.root, KEY_LISTS(call_keys, harmless_call_keys), error);
}
