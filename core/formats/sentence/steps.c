#include "core/formats/sentence/steps.h"

#include "core/base/settings.h"
#include "core/formats/checkpoint/checkpoint.h"
#include "core/formats/checkpoint/safetensors.h"

typedef struct step_reader {
    arena *arena;
    const model_folder *folder;
    const sentence_settings *settings;
    const char *subfolder;
    config_file config;
    pooling *pooling;
} step_reader;

static const char *module_file(const step_reader *r, const char *name)
{
    return *r->subfolder ? path_join(r->arena, r->subfolder, name) : name;
}

/* Fails if the config states a width and the vectors that reach the module have another. */
static qrt_status check_width(const config_file *config, const char *key, size_t width,
                              qrt_error *error)
{
    size_t stated = width;
    TRY(member_count(config->path, config->root, key, &stated, error));
    if (stated != width)
        return FAIL(error, QRT_INVALID,
                    "%s: \"%s\" is %zu, but the model's vectors have %zu numbers", config->path,
                    key, stated, width);
    return QRT_OK;
}

/* ---- Pooling ---- */

/* By pooling_mode: the values of "pooling_mode", and the switches that older files have instead. */
static const char *const mode_names[] = {
    "cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken", NULL};
static const char *const mode_switches[] = {"pooling_mode_cls_token",
                                            "pooling_mode_max_tokens",
                                            "pooling_mode_mean_tokens",
                                            "pooling_mode_mean_sqrt_len_tokens",
                                            "pooling_mode_weightedmean_tokens",
                                            "pooling_mode_lasttoken",
                                            NULL};

static qrt_status read_named_modes(const config_file *config, const json_t *named, pooling *p,
                                   qrt_error *error)
{
    const bool listed = json_is_array(named);
    p->mode_count = listed ? json_array_size(named) : 1;
    for (size_t i = 0; i < p->mode_count; i++) {
        const char *name = json_string_value(listed ? json_array_get(named, i) : named);
        if (!name || i >= POOLING_MODES)
            return FAIL(error, QRT_INVALID, "%s: \"pooling_mode\" must be a name, or up to %d",
                        config->path, POOLING_MODES);
        int mode;
        if (parse_choice("\"pooling_mode\"", name, mode_names, &mode, error) != QRT_OK)
            return FAIL_AT(error, QRT_UNSUPPORTED, "%s", config->path);
        p->modes[i] = mode;
    }
    return QRT_OK;
}

static qrt_status read_pooling(const step_reader *r, qrt_error *error)
{
    const config_file *config = &r->config;
    pooling *p = r->pooling;
    TRY(check_width(config, "word_embedding_dimension", p->width, error));
    TRY(check_width(config, "embedding_dimension", p->width, error));
    const json_t *named = config_member(config->root, "pooling_mode");
    if (named)
        TRY(read_named_modes(config, named, p, error));
    for (pooling_mode mode = 0; !named && mode < POOLING_MODES; mode++) {
        bool on = mode == POOL_MEAN && r->settings->is_old;
        TRY(member_switch(config->path, config->root, mode_switches[mode], &on, error));
        if (on)
            p->modes[p->mode_count++] = mode;
    }
    if (p->mode_count == 0)
        p->modes[p->mode_count++] = POOL_MEAN;
    p->width *= p->mode_count;
    p->name = POOLED_NAME;
    p->token_steps = p->steps.count;
    bool includes_prefix = true;
    TRY(member_switch(config->path, config->root, "include_prompt", &includes_prefix, error));
    p->leaves_out_prefix = !includes_prefix;
    return QRT_OK;
}

/* ---- The other steps ---- */

static qrt_status open_weights(const step_reader *r, safetensors **weights, qrt_error *error)
{
    const char *name = module_file(r, CHECKPOINT_WEIGHTS);
    if (!model_folder_has(r->folder, name))
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s is missing; sentence-transformers writes it when it saves the model again",
                    model_folder_place(r->arena, r->folder, name));
    return safetensors_open_file(r->arena, r->folder, name, weights, error);
}

static qrt_status read_dense(const step_reader *r, qrt_error *error)
{
    const config_file *config = &r->config;
    pooling *p = r->pooling;
    embedding_step step = {STEP_DENSE, .activation = "tanh"};
    bool biased = true;
    size_t features = p->width;
    TRY(check_width(config, "in_features", p->width, error));
    TRY(member_within(config, "out_features", 1, INT32_MAX, &features, error));
    TRY(member_switch(config->path, config->root, "bias", &biased, error));
    TRY(member_switch(config->path, config->root, "use_residual", &step.adds_input, error));
    TRY(member_activation(r->arena, config->path, config->root, "activation_function",
                          &step.activation, error));
    if (!p->mode_count && !r->settings->output && strcmp(step.activation, "softmax") == 0)
        return config_refuse_key(config->path, "activation_function",
                                 "is a Softmax across the batch", error);
    safetensors *weights;
    const int64_t shape[] = {(int64_t)features, (int64_t)p->width};
    TRY(open_weights(r, &weights, error));
    TRY(safetensors_get(weights, "linear.weight", shape, 2, &step.weight, error));
    if (biased)
        TRY(safetensors_get(weights, "linear.bias", shape, 1, &step.bias, error));
    if (step.adds_input && features != p->width)
        TRY(safetensors_get(weights, "residual.weight", shape, 2, &step.projection, error));
    p->width = features;
    LIST_PUSH(r->arena, p->steps, step);
    return QRT_OK;
}

static qrt_status read_layer_norm(const step_reader *r, qrt_error *error)
{
    embedding_step step = {.kind = STEP_LAYER_NORM};
    safetensors *weights;
    const int64_t shape[] = {(int64_t)r->pooling->width};
    TRY(check_width(&r->config, "dimension", r->pooling->width, error));
    TRY(open_weights(r, &weights, error));
    TRY(safetensors_get(weights, "norm.weight", shape, 1, &step.weight, error));
    TRY(safetensors_get(weights, "norm.bias", shape, 1, &step.bias, error));
    LIST_PUSH(r->arena, r->pooling->steps, step);
    return QRT_OK;
}

static qrt_status read_normalize(const step_reader *r, qrt_error *error)
{
    (void)error;
    LIST_PUSH(r->arena, r->pooling->steps, (embedding_step){.kind = STEP_NORMALIZE});
    return QRT_OK;
}

/* ---- Any step ---- */

#define KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const char *const feature_keys[] = {"module_input_name", "module_output_name", NULL};

static const struct step_type {
    const char *name;
    qrt_status (*read)(const step_reader *r, qrt_error *error); /* NULL if it changes nothing */
    const char *input; /* the feature that it takes by default */
    bool needs_config;
    const char *const *keys, *const *more_keys;
} step_types[] = {
    {"Pooling", read_pooling, TOKENS_FEATURE, true,
     KEYS("word_embedding_dimension", "embedding_dimension", "pooling_mode", "include_prompt"),
     mode_switches},
    {"Dense", read_dense, POOLED_NAME, true,
     KEYS("in_features", "out_features", "bias", "activation_function", "use_residual"),
     feature_keys},
    {"LayerNorm", read_layer_norm, POOLED_NAME, true, KEYS("dimension"), NULL},
    {"Normalize", read_normalize, POOLED_NAME, false, feature_keys, NULL},
    {"Dropout", NULL, POOLED_NAME, false, KEYS("dropout"), NULL},
};

/* The modules must form a chain, in which each takes what the one before it gave. */
static qrt_status follow_chain(const step_reader *r, const struct step_type *type, qrt_error *error)
{
    const config_file *config = &r->config;
    pooling *p = r->pooling;
    const char *input = type->input;
    TRY(member_text(config->path, config->root, "module_input_name", &input, error));
    if (strcmp(input, p->name) != 0)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: the %s takes \"%s\", but the \"module_output_name\" before it is \"%s\"",
                    config->path, type->name, input, p->name);
    if (type->read == read_pooling && (p->mode_count > 0 || r->settings->output))
        return FAIL(error, QRT_UNSUPPORTED, "%s: the Pooling gets no vector for each token",
                    config->path);
    return member_text(config->path, config->root, "module_output_name", &p->name, error);
}

qrt_status step_read(arena *a, const model_folder *folder, const sentence_settings *s, module m,
                     pooling *p, qrt_error *error)
{
    const struct step_type *type = NULL;
    for (size_t i = 0; i < COUNT_OF(step_types); i++)
        if (strcmp(m.type, step_types[i].name) == 0)
            type = &step_types[i];
    if (!type)
        return FAIL(
            error, QRT_UNSUPPORTED,
            "%s: the module \"%s\" is not supported; after the Transformer, qrt runs Pooling, "
            "Dense, LayerNorm, Normalize and Dropout",
            model_folder_place(a, folder, MODULES_FILE), m.type);
    step_reader r = {a, folder, s, m.subfolder, .pooling = p};
    TRY(model_folder_settings(a, folder, module_file(&r, CONFIG_FILE), &r.config, error));
    if (!*m.subfolder && !type->needs_config)
        r.config.root = NULL; /* that file is the Transformer's */
    if (!r.config.root && type->needs_config)
        return FAIL(error, QRT_NOT_FOUND, "%s is missing, though " MODULES_FILE " lists its module",
                    r.config.path);
    TRY(config_check_keys(r.config.path, r.config.root, KEY_LISTS(type->keys, type->more_keys),
                          error));
    TRY(follow_chain(&r, type, error));
    return type->read ? type->read(&r, error) : QRT_OK;
}
