/* modules.json lists the steps of a model: the Transformer, which is the graph, then a Pooling, and
 * then any that work on the pooled vector. Each has its settings in a subfolder. */
#include "core/formats/sentence/modules.h"

#include "core/base/file.h"
#include "core/base/settings.h"
#include "core/formats/checkpoint/checkpoint.h"
#include "core/formats/checkpoint/safetensors.h"

#define MODULES_FILE "modules.json"
#define USUAL_POOLING "1_Pooling"
#define SETTINGS_FILE "sentence_bert_config.json"
#define PROMPTS_FILE "config_sentence_transformers.json"

enum { MAX_MODULES = 64 };

typedef struct module {
    const char *type; /* the class, without its package if that is sentence-transformers */
    const char *subfolder;
} module;

typedef LIST(module) module_list;

static const char *module_file(arena *a, module m, const char *name)
{
    return *m.subfolder ? path_join(a, m.subfolder, name) : name;
}

bool folder_has_modules(const model_folder *folder)
{
    return model_folder_has(folder, MODULES_FILE) ||
           model_folder_has(folder, USUAL_POOLING "/" CONFIG_FILE);
}

/* "torch.nn.modules.activation.Tanh" is "Tanh" in the package "torch."; other names stay whole. */
static const char *class_in(const char *package, const char *name)
{
    return strncmp(name, package, strlen(package)) == 0 ? strrchr(name, '.') + 1 : name;
}

static qrt_status list_modules(arena *a, const model_folder *folder, module_list *modules,
                               qrt_error *error)
{
    *modules = (module_list){0};
    if (!model_folder_has(folder, MODULES_FILE)) {
        if (model_folder_has(folder, USUAL_POOLING "/" CONFIG_FILE))
            LIST_PUSH(a, *modules, (module){"Pooling", USUAL_POOLING});
        return QRT_OK;
    }
    const char *path = model_folder_place(a, folder, MODULES_FILE);
    json_t *root;
    TRY(model_folder_json(a, folder, MODULES_FILE, &root, error));
    if (!json_is_array(root) || json_array_size(root) > MAX_MODULES)
        return FAIL(error, QRT_INVALID, "%s: expected a list of up to %d modules", path,
                    MAX_MODULES);
    for (size_t i = 0; i < json_array_size(root); i++) {
        module m = {.subfolder = ""};
        TRY(member_text(path, json_array_get(root, i), "type", &m.type, error));
        TRY(member_text(path, json_array_get(root, i), "path", &m.subfolder, error));
        if (!m.type)
            return FAIL(error, QRT_INVALID, "%s: module %zu has no \"type\"", path, i);
        m.type = class_in("sentence_transformers.", m.type);
        if (i == 0 && strcmp(m.type, "Transformer") == 0)
            continue;
        if (strchr(m.subfolder, '/') || *m.subfolder == '.')
            return FAIL(error, QRT_INVALID, "%s: the \"path\" of module %zu must name a subfolder",
                        path, i);
        LIST_PUSH(a, *modules, m);
    }
    return QRT_OK;
}

qrt_status modules_list_files(arena *a, const model_folder *folder, entry_names *names,
                              qrt_error *error)
{
    module_list modules;
    TRY(list_modules(a, folder, &modules, error));
    *names = (entry_names){0};
    LIST_PUSH(a, *names, MODULES_FILE);
    LIST_PUSH(a, *names, SETTINGS_FILE);
    LIST_PUSH(a, *names, PROMPTS_FILE);
    for (size_t i = 0; i < modules.count; i++) {
        const char *subfolder = modules.items[i].subfolder;
        if (!*subfolder)
            continue;
        LIST_PUSH(a, *names, path_join(a, subfolder, CONFIG_FILE));
        LIST_PUSH(a, *names, path_join(a, subfolder, CHECKPOINT_WEIGHTS));
    }
    return QRT_OK;
}

/* ---- Pooling ---- */

/* By pooling_mode: the values of "pooling_mode", and the switches that older files have instead. */
static const char *const mode_names[] = {
    "cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken", NULL};
static const char *const mode_switches[POOLING_MODES] = {
    "pooling_mode_cls_token",           "pooling_mode_max_tokens",
    "pooling_mode_mean_tokens",         "pooling_mode_mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens", "pooling_mode_lasttoken"};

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

static qrt_status read_modes(const config_file *config, pooling *p, qrt_error *error)
{
    TRY(check_width(config, "word_embedding_dimension", p->width, error));
    TRY(check_width(config, "embedding_dimension", p->width, error));
    const json_t *named = config_member(config->root, "pooling_mode");
    p->mode_count = 0;
    if (named)
        TRY(read_named_modes(config, named, p, error));
    for (pooling_mode mode = 0; !named && mode < POOLING_MODES; mode++) {
        bool on = false;
        TRY(member_switch(config->path, config->root, mode_switches[mode], &on, error));
        if (on)
            p->modes[p->mode_count++] = mode;
    }
    if (p->mode_count == 0)
        p->modes[p->mode_count++] = POOL_MEAN;
    p->width *= p->mode_count;
    bool includes_prefix = true;
    TRY(member_switch(config->path, config->root, "include_prompt", &includes_prefix, error));
    p->leaves_out_prefix = !includes_prefix;
    return QRT_OK;
}

/* ---- The steps after it ---- */

static qrt_status read_activation(const config_file *config, embedding_step *step, qrt_error *error)
{
    static const struct {
        const char *name, *attribute;
    } activations[] = {{"Tanh", "tanh"}, {"Identity", "none"}, {"ReLU", "relu"}, {"GELU", "gelu"}};
    const char *name = "Tanh";
    TRY(member_text(config->path, config->root, "activation_function", &name, error));
    for (size_t i = 0; i < COUNT_OF(activations); i++)
        if (strcmp(class_in("torch.", name), activations[i].name) == 0) {
            step->activation = activations[i].attribute;
            return QRT_OK;
        }
    return FAIL(error, QRT_UNSUPPORTED,
                "%s: the activation %s is not supported, only Tanh, Identity, ReLU and GELU",
                config->path, name);
}

/* Changes `width` from that of the input to that of the output. */
static qrt_status read_dense(arena *a, const model_folder *folder, module m,
                             const config_file *config, size_t *width, embedding_step *step,
                             qrt_error *error)
{
    bool biased = true;
    bool residual = false;
    size_t features = *width;
    TRY(check_width(config, "in_features", *width, error));
    TRY(member_count(config->path, config->root, "out_features", &features, error));
    TRY(member_switch(config->path, config->root, "bias", &biased, error));
    TRY(member_switch(config->path, config->root, "use_residual", &residual, error));
    TRY(read_activation(config, step, error));
    if (features == 0 || features == SIZE_MAX)
        return FAIL(error, QRT_INVALID, "%s: \"out_features\" is out of range", config->path);
    if (residual)
        return FAIL(error, QRT_UNSUPPORTED, "%s: \"use_residual\" is not supported", config->path);
    const char *name = module_file(a, m, CHECKPOINT_WEIGHTS);
    if (!model_folder_has(folder, name))
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s is missing; sentence-transformers writes it when it saves the model again",
                    model_folder_place(a, folder, name));
    safetensors *weights;
    const int64_t shape[] = {(int64_t)features, (int64_t)*width};
    *width = features;
    TRY(safetensors_open_file(a, folder, name, &weights, error));
    TRY(safetensors_get(weights, "linear.weight", shape, 2, &step->weight, error));
    return biased ? safetensors_get(weights, "linear.bias", shape, 1, &step->bias, error) : QRT_OK;
}

static qrt_status check_works_on_pooled(const config_file *config, qrt_error *error)
{
    static const char *const keys[] = {"module_input_name", "module_output_name"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const char *name = POOLED_NAME;
        TRY(member_text(config->path, config->root, keys[i], &name, error));
        if (strcmp(name, POOLED_NAME) != 0)
            return FAIL(error, QRT_UNSUPPORTED, "%s: \"%s\" must be \"" POOLED_NAME "\"",
                        config->path, keys[i]);
    }
    return QRT_OK;
}

static qrt_status read_module(arena *a, const model_folder *folder, module m, bool first,
                              pooling *p, qrt_error *error)
{
    const bool dense = strcmp(m.type, "Dense") == 0;
    const bool normalizes = strcmp(m.type, "Normalize") == 0;
    if (!first && strcmp(m.type, "Dropout") == 0)
        return QRT_OK;
    if (first ? strcmp(m.type, "Pooling") != 0 : !dense && !normalizes)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: the module %s is not supported in its place; qrt runs a Transformer, a "
                    "Pooling, and then any Dense and Normalize",
                    model_folder_place(a, folder, MODULES_FILE), m.type);
    config_file config;
    TRY(model_folder_settings(a, folder, module_file(a, m, CONFIG_FILE), &config, error));
    if (!config.root && !normalizes)
        return FAIL(error, QRT_NOT_FOUND, "%s is missing, though " MODULES_FILE " lists its module",
                    config.path);
    if (first)
        return read_modes(&config, p, error);
    embedding_step step = {0};
    TRY(check_works_on_pooled(&config, error));
    if (dense)
        TRY(read_dense(a, folder, m, &config, &p->width, &step, error));
    LIST_PUSH(a, p->steps, step);
    return QRT_OK;
}

qrt_status modules_read_pooling(arena *a, const model_folder *folder, size_t token_width,
                                pooling *result, qrt_error *error)
{
    *result = (pooling){.modes = {POOL_MEAN}, .mode_count = 1, .width = token_width};
    module_list modules;
    TRY(list_modules(a, folder, &modules, error));
    for (size_t i = 0; i < modules.count; i++)
        TRY(read_module(a, folder, modules.items[i], i == 0, result, error));
    return QRT_OK;
}

/* ---- As part of the model's graph ---- */

/* The output that holds the tokens' vectors: the one with a usual name, or else the first. False if
 * the graph has none, or gives logits or an embedding of its own. */
static bool find_vectors(const graph *g, size_t *index)
{
    for (size_t i = g->outputs.count; i-- > 0;) {
        const char *name = g->outputs.items[i].name;
        if (strcasestr(name, POOLED_NAME) || strcasestr(name, "logits"))
            return false;
        if (strcasestr(name, "last_hidden_state") || strcasestr(name, "token_embeddings"))
            *index = i;
    }
    const value *v = g->outputs.count ? g->outputs.items[*index].value : NULL;
    return v && v->rank == 3 && type_is_float(v->type) && dim_fixed(dim_resolve(v->shape[2])) > 0;
}

/* The mask, if there is one with an element for each of the tokens' `vectors`; else NULL. */
static value *find_mask(const graph *g, const value *vectors)
{
    value *mask = NULL;
    bool follows = false;
    for (size_t i = 0; i < g->inputs.count; i++) {
        value *input = g->inputs.items[i];
        follows |= input_follows_tokens(input, vectors);
        if (!mask && role_of_name(input->name) == ROLE_MASK)
            mask = input;
    }
    return follows && mask && mask->rank == 2 ? mask : NULL;
}

static qrt_status add_pooling(arena *a, const model_folder *folder, graph *g, size_t output,
                              qrt_error *error)
{
    const value *vectors = g->outputs.items[output].value;
    const pooled_tokens tokens = {output, .mask = find_mask(g, vectors)};
    pooling p;
    TRY(modules_read_pooling(a, folder, (size_t)dim_fixed(dim_resolve(vectors->shape[2])), &p,
                             error));
    if (p.leaves_out_prefix)
        return FAIL(error, QRT_UNSUPPORTED,
                    "the pooling leaves out the prompt, whose length varies");
    if (!tokens.mask)
        return FAIL(error, QRT_UNSUPPORTED, "no input is named as the attention mask");
    return pooling_append(g, &p, tokens, error);
}

void modules_add_to_graph(arena *a, const model_folder *folder, graph *g)
{
    size_t output = 0;
    qrt_error why;
    if (!folder_has_modules(folder))
        return;
    pooling_remove(g); /* the files may have changed since the graph was saved */
    if (find_vectors(g, &output) && add_pooling(a, folder, g, output, &why) != QRT_OK)
        log_info("%s gets no output \"" POOLED_NAME "\": %s", g->source, why.message);
}

/* ---- Before the model ---- */

qrt_status modules_read_settings(arena *a, const model_folder *folder, sentence_settings *result,
                                 qrt_error *error)
{
    config_file file;
    *result = (sentence_settings){0};
    TRY(model_folder_settings(a, folder, SETTINGS_FILE, &file, error));
    TRY(member_count(file.path, file.root, "max_seq_length", &result->max_length, error));
    TRY(member_switch(file.path, file.root, "do_lower_case", &result->lower_case, error));

    const char *name = NULL;
    TRY(model_folder_settings(a, folder, PROMPTS_FILE, &file, error));
    TRY(member_text(file.path, file.root, "default_prompt_name", &name, error));
    if (!name)
        return QRT_OK;
    TRY(member_text(file.path, config_member(file.root, "prompts"), name, &result->prefix, error));
    if (!result->prefix)
        return FAIL(error, QRT_INVALID, "%s: \"prompts\" lacks the default one, \"%s\"", file.path,
                    name);
    return QRT_OK;
}
