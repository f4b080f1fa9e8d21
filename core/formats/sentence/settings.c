#include "core/formats/sentence/settings.h"

#include "core/base/span.h"
#include "core/formats/checkpoint/versions.h"
#include "core/formats/sentence/arguments.h"
#include "core/formats/sentence/pooling.h"

#define CROSS_ENCODER "CrossEncoder"
#define OLDEST_ACTIVATION_KEY "sbert_ce_default_activation_function"

const char *const sentence_transformer_files[] = {
    "sentence_bert_config.json",       "sentence_roberta_config.json",
    "sentence_distilbert_config.json", "sentence_camembert_config.json",
    "sentence_albert_config.json",     "sentence_xlm-roberta_config.json",
    "sentence_xlnet_config.json",      NULL};

/* ---- The whole model ---- */

static const char *const model_keys[] = {
    "__version__",  "model_type",    "prompts", "default_prompt_name",
    "truncate_dim", "activation_fn", NULL};

/* The last row is of keys that other tools write, and that no version reads. */
static const char *const harmless_model_keys[] = {
    "similarity_fn_name", "requirements", "keep_in_fp32_modules", "max_seq_length",
    "do_lower_case",      "model_name",   "architectures",        NULL};

static void read_version(sentence_settings *s)
{
    const json_t *versions = config_member(s->model.root, "__version__");
    const library_version version = version_in(versions, "sentence_transformers");
    s->is_from_5 = version.major == 5;
    s->is_old = version.is_known && !version_is_at_least(version, 5, 4);
}

static qrt_status read_model(sentence_settings *s, qrt_error *error)
{
    const config_file *file = &s->model;
    const char *type = "SentenceTransformer";
    TRY(member_text(file->path, file->root, "model_type", &type, error));
    s->is_cross_encoder = strcmp(type, CROSS_ENCODER) == 0;
    if (!s->is_cross_encoder && strcmp(type, "SentenceTransformer") != 0)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: the \"model_type\" is %s, and qrt runs only a SentenceTransformer or "
                    "a " CROSS_ENCODER,
                    file->path, span_quoted(span_of(type)).text);
    read_version(s);
    if (!s->is_cross_encoder)
        TRY(member_within(file, "truncate_dim", 1, SIZE_MAX, &s->kept_width, error));
    return config_check_keys(file->path, file->root, KEY_LISTS(model_keys, harmless_model_keys),
                             error);
}

qrt_status folder_is_cross_encoder(arena *a, const model_folder *folder, bool *result,
                                   qrt_error *error)
{
    config_file file;
    const char *type = "";
    TRY(model_folder_settings(a, folder, SENTENCE_MODEL_FILE, &file, error));
    TRY(member_text(file.path, file.root, "model_type", &type, error));
    *result = strcmp(type, CROSS_ENCODER) == 0;
    return QRT_OK;
}

/* ---- The Transformer ---- */

static const char *const transformer_keys[] = {"max_seq_length", "do_lower_case", "model_args",
                                               "tokenizer_args", "config_args",   NULL};

/* Versions before 5.4 cannot load a file that has one of these. */
static const char *const newer_transformer_keys[] = {
    "transformer_task", "modality_config",  "module_output_name", "processing_kwargs",
    "model_kwargs",     "processor_kwargs", "config_kwargs",      NULL};

/* encode and predict use neither length, nor the expansion. */
static const char *const harmless_transformer_keys[] = {"query_length",
                                                        "document_length",
                                                        "query_expansion",
                                                        "unpad_inputs",
                                                        "backend",
                                                        "cache_dir",
                                                        NULL};

static qrt_status read_task(arena *a, sentence_settings *s, qrt_error *error)
{
    const config_file *file = &s->transformer;
    const char *name = "feature-extraction";
    TRY(member_text(file->path, file->root, "transformer_task", &name, error));
    if (s->is_cross_encoder && strcmp(name, "sequence-classification") == 0) {
        s->output = "logits";
        s->feature = SCORES_FEATURE;
    } else if (strcmp(name, "feature-extraction") != 0)
        return config_refuse_key(file->path, "transformer_task",
                                 arena_printf(a, "is \"%s\", which qrt lacks", name), error);
    return QRT_OK;
}

/* "modality_config" gives the model's method for each kind of input, and the output to take. */
static qrt_status read_modality(sentence_settings *s, qrt_error *error)
{
    const config_file *file = &s->transformer;
    const json_t *all = config_member(file->root, "modality_config");
    if (!all)
        return QRT_OK;
    const json_t *text = config_member(all, "text");
    const json_t *chosen = text ? text : config_member(all, "image");
    const char *method = json_string_value(config_member(chosen, "method"));
    const char *output = json_string_value(config_member(chosen, "method_output_name"));
    const bool pools = !s->output && output && strcmp(output, "pooler_output") == 0;
    if (!method || strcmp(method, "forward") != 0 || !output ||
        (!pools && strcmp(output, s->output ? s->output : "last_hidden_state") != 0))
        return config_refuse_key(file->path, "modality_config",
                                 "takes something other than the last_hidden_state, pooler_output "
                                 "or logits that the model gives for a text or an image",
                                 error);
    if (pools)
        s->output = "pooler_output";
    const json_t *processing = config_member(file->root, "processing_kwargs");
    if (!text && (json_object_size(config_member(processing, "image")) > 0 ||
                  json_object_size(config_member(processing, "common")) > 0))
        return config_refuse_key(file->path, "processing_kwargs",
                                 "changes how images are prepared, which qrt cannot follow", error);
    return member_text(file->path, file->root, "module_output_name", &s->feature, error);
}

static qrt_status read_transformer(arena *a, const model_folder *folder, sentence_settings *s,
                                   qrt_error *error)
{
    config_file *file = &s->transformer;
    for (const char *const *name = sentence_transformer_files;
         *name && !json_object_size(file->root); name++)
        TRY(model_folder_settings(a, folder, *name, file, error));
    for (const char *const *key = newer_transformer_keys; *key; key++)
        s->is_old &= !config_member(file->root, *key);
    TRY(read_task(a, s, error));
    TRY(read_modality(s, error));
    TRY(check_model_arguments(a, folder, file, error));
    return config_check_keys(
        file->path, file->root,
        KEY_LISTS(transformer_keys, newer_transformer_keys, harmless_transformer_keys), error);
}

qrt_status sentence_settings_read(arena *a, const model_folder *folder, sentence_settings *result,
                                  qrt_error *error)
{
    *result = (sentence_settings){.feature = TOKENS_FEATURE, .kept_width = SIZE_MAX};
    TRY(model_folder_settings(a, folder, SENTENCE_MODEL_FILE, &result->model, error));
    TRY(read_model(result, error));
    return read_transformer(a, folder, result, error);
}

/* ---- Text ---- */

static qrt_status read_prompt(const sentence_settings *s, const char **prompt, qrt_error *error)
{
    const config_file *file = &s->model;
    const json_t *prompts = config_member(file->root, "prompts");
    const char *name = NULL;
    TRY(member_text(file->path, file->root, "default_prompt_name", &name, error));
    if (!name)
        return QRT_OK;
    /* Every embedder has these two prompts, which are empty by default. */
    if (!json_object_get(prompts, name) && strcmp(name, "query") != 0 &&
        strcmp(name, "document") != 0)
        return FAIL(error, QRT_INVALID, "%s: \"prompts\" lacks the default one, \"%s\"", file->path,
                    name);
    return member_text(file->path, prompts, name, prompt, error);
}

qrt_status sentence_text_read(arena *a, const model_folder *folder, const sentence_settings *s,
                              bool leaves_out_prefix, sentence_text *result, qrt_error *error)
{
    const config_file *file = &s->transformer;
    *result = (sentence_text){.strips = s->is_old, .spares_added_tokens = !s->is_old};
    TRY(read_prompt(s, &result->prefix, error));
    TRY(member_count(file->path, file->root, "max_seq_length", &result->max_length, error));
    TRY(member_switch(file->path, file->root, "do_lower_case", &result->lower_case, error));
    if (config_member(config_member(file->root, "modality_config"), "message"))
        return config_refuse_key(
            file->path, "message",
            "in \"modality_config\" puts each text in a chat template, which qrt lacks", error);
    TRY(read_tokenizer_arguments(a, s, result, error));
    return read_processing_arguments(a, folder, file, leaves_out_prefix, result, error);
}

/* ---- Activations ---- */

qrt_status member_activation(arena *a, const char *path, const json_t *object, const char *key,
                             const char **name, qrt_error *error)
{
    static const struct {
        const char *class, *name;
    } known[] = {{"Identity", "none"}, {"Sigmoid", "sigmoid"}, {"Softmax", "softmax"},
                 {"Tanh", "tanh"},     {"ReLU", "relu"},       {"GELU", "gelu"},
                 {"SiLU", "silu"}};
    const char *given = NULL;
    TRY(member_text(path, object, key, &given, error));
    if (!given)
        return QRT_OK;
    const bool of_torch = strncmp(given, "torch.", strlen("torch.")) == 0;
    for (size_t i = 0; of_torch && i < COUNT_OF(known); i++)
        if (strcmp(strrchr(given, '.') + 1, known[i].class) == 0) {
            *name = known[i].name;
            return QRT_OK;
        }
    return config_refuse_key(
        path, key,
        arena_printf(
            a,
            "is %s, and qrt has only torch's Identity, Sigmoid, Softmax, Tanh, ReLU, GELU and SiLU",
            given),
        error);
}

/* Each version saves it in another place, and the newest place that has it wins. */
qrt_status cross_encoder_activation(arena *a, const config_file *config, const sentence_settings *s,
                                    size_t labels, const char **name, qrt_error *error)
{
    const json_t *section = config_member(config->root, "sentence_transformers");
    *name = NULL;
    if (s)
        TRY(member_activation(a, s->model.path, s->model.root, "activation_fn", name, error));
    if (!*name)
        TRY(member_activation(a, config->path, section, "activation_fn", name, error));
    if (!*name && !json_object_get(section, "activation_fn"))
        TRY(member_activation(a, config->path, config->root, OLDEST_ACTIVATION_KEY, name, error));
    if (!*name && (s || section))
        *name = labels == 1 ? "sigmoid" : "none";
    return config_check_keys(config->path, section,
                             KEY_LISTS((const char *const[]){"activation_fn", "version", NULL}),
                             error);
}
