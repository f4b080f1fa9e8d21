#include "core/formats/sentence/modules.h"

#include "core/base/order.h"
#include "core/formats/checkpoint/checkpoint.h"
#include "core/formats/sentence/steps.h"

#define USUAL_POOLING "1_Pooling"
#define PACKAGE "sentence_transformers."

enum { MAX_MODULES = 64 };

typedef LIST(module) module_list;

/* ---- The list ---- */

bool folder_has_modules(const model_folder *folder)
{
    return model_folder_has(folder, MODULES_FILE) ||
           model_folder_has(folder, USUAL_POOLING "/" CONFIG_FILE);
}

/* No version takes a setting from an entry's other keys. */
static qrt_status read_entry(const char *path, const json_t *entry, size_t index, module *m,
                             qrt_error *error)
{
    *m = (module){.subfolder = ""};
    TRY(member_text(path, entry, "type", &m->type, error));
    TRY(member_text(path, entry, "path", &m->subfolder, error));
    if (!m->type)
        return FAIL(error, QRT_INVALID, "%s: module %zu has no \"type\"", path, index);
    if (strncmp(m->type, PACKAGE, strlen(PACKAGE)) == 0)
        m->type = strrchr(m->type, '.') + 1;
    if (strcmp(m->subfolder, ".") == 0 || strcmp(m->subfolder, "./") == 0)
        m->subfolder = "";
    if (strchr(m->subfolder, '/') || *m->subfolder == '.')
        return FAIL(error, QRT_INVALID, "%s: the \"path\" of module %zu must name a subfolder",
                    path, index);
    return QRT_OK;
}

/* There is always a first module. */
static qrt_status list_modules(arena *a, const model_folder *folder, module_list *modules,
                               qrt_error *error)
{
    *modules = (module_list){0};
    if (!model_folder_has(folder, MODULES_FILE)) {
        LIST_PUSH(a, *modules, (module){"Transformer", ""});
        if (folder_has_modules(folder))
            LIST_PUSH(a, *modules, (module){"Pooling", USUAL_POOLING});
        return QRT_OK;
    }
    const char *path = model_folder_place(a, folder, MODULES_FILE);
    json_t *root;
    TRY(model_folder_json(a, folder, MODULES_FILE, &root, error));
    const size_t count = json_array_size(root);
    if (count == 0 || count > MAX_MODULES)
        return FAIL(error, QRT_INVALID, "%s: expected a list of 1 to %d modules", path,
                    MAX_MODULES);
    for (size_t i = 0; i < count; i++) {
        module m;
        TRY(read_entry(path, json_array_get(root, i), i, &m, error));
        LIST_PUSH(a, *modules, m);
    }
    return QRT_OK;
}

/* The first versions had a class for each architecture. */
static bool is_transformer(module m)
{
    static const char *const types[] = {"Transformer", "BERT",      "RoBERTa", "DistilBERT",
                                        "XLMRoBERTa",  "CamemBERT", "T5"};
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(m.type, types[i]) == 0)
            return true;
    return false;
}

static qrt_status check_first(arena *a, const model_folder *folder, module first, qrt_error *error)
{
    if (is_transformer(first))
        return QRT_OK;
    return FAIL(error, QRT_UNSUPPORTED,
                "%s: the module \"%s\" is not supported; qrt needs a Transformer as the first",
                model_folder_place(a, folder, MODULES_FILE), first.type);
}

qrt_status modules_check_first(arena *a, const model_folder *folder, qrt_error *error)
{
    module_list modules;
    TRY(list_modules(a, folder, &modules, error));
    return check_first(a, folder, modules.items[0], error);
}

void modules_enter_transformer(arena *a, model_folder *folder)
{
    module_list modules;
    if (list_modules(a, folder, &modules, NULL) != QRT_OK)
        return;
    const module first = modules.items[0];
    if (*first.subfolder && is_transformer(first) &&
        model_folder_has(folder, path_join(a, first.subfolder, CONFIG_FILE)))
        model_folder_enter(folder, first.subfolder);
}

model_folder *modules_folder_around(arena *a, const char *path)
{
    if (!path)
        return NULL;
    const char *above = path_folder(a, path), *dots = path_join(a, path, "..");
    model_folder *whole = model_folder_at(a, same_file(above, dots) ? above : dots);
    modules_enter_transformer(a, whole);
    const char *entered = model_folder_path(whole);
    if (same_file(entered, path) && !same_file(entered, dots))
        return whole;
    model_folder *own = model_folder_at(a, path);
    modules_enter_transformer(a, own);
    return own;
}

bool modules_pool_tokens(arena *a, const model_folder *folder)
{
    module_list modules;
    if (!model_folder_has(folder, MODULES_FILE) ||
        list_modules(a, folder, &modules, NULL) != QRT_OK)
        return false;
    for (size_t i = 1; i < modules.count; i++)
        if (strcmp(modules.items[i].type, "Pooling") == 0)
            return true;
    return false;
}

/* The Transformer's files are listed without their subfolder, since a saved model has none. */
qrt_status modules_list_files(arena *a, const model_folder *folder, entry_names *names,
                              qrt_error *error)
{
    module_list modules;
    TRY(list_modules(a, folder, &modules, error));
    *names = (entry_names){0};
    LIST_PUSH(a, *names, MODULES_FILE);
    LIST_PUSH(a, *names, SENTENCE_MODEL_FILE);
    for (const char *const *name = sentence_transformer_files; *name; name++)
        LIST_PUSH(a, *names, arena_printf(a, "%s", *name));
    for (size_t i = 1; i < modules.count; i++) {
        const char *subfolder = modules.items[i].subfolder;
        if (!*subfolder)
            continue;
        LIST_PUSH(a, *names, path_join(a, subfolder, CONFIG_FILE));
        LIST_PUSH(a, *names, path_join(a, subfolder, CHECKPOINT_WEIGHTS));
    }
    return QRT_OK;
}

qrt_status modules_read_pooling(arena *a, const model_folder *folder, const sentence_settings *s,
                                size_t width, pooling *result, qrt_error *error)
{
    const char *wanted = s->is_cross_encoder ? SCORES_FEATURE : POOLED_NAME;
    *result = (pooling){.name = s->feature, .width = width};
    module_list modules;
    TRY(list_modules(a, folder, &modules, error));
    TRY(check_first(a, folder, modules.items[0], error));
    for (size_t i = 1; i < modules.count; i++)
        TRY(step_read(a, folder, s, modules.items[i], result, error));
    if (modules.count == 1 && !s->output && !s->is_cross_encoder)
        *result = (pooling){POOLED_NAME, .modes = {POOL_MEAN}, .mode_count = 1, .width = width};
    if (strcmp(result->name, wanted) != 0 || (!s->output && result->mode_count == 0))
        return FAIL(
            error, QRT_UNSUPPORTED,
            "%s: the last \"module_output_name\" must be \"%s\", with one vector for each sample",
            model_folder_place(a, folder, MODULES_FILE), wanted);
    if (s->kept_width < result->width)
        LIST_PUSH(a, result->steps, (embedding_step){STEP_TRUNCATE, .kept = s->kept_width});
    result->width = least_size(result->width, s->kept_width);
    return QRT_OK;
}

/* ---- As part of the model's graph ---- */

/* The output that the modules take: the one with the name that the settings give or, for the
 * tokens' vectors, with a usual name, or else the first. False if the graph has none, or gives a
 * result of its own. */
static bool find_vectors(const graph *g, const sentence_settings *s, size_t *index)
{
    *index = s->output ? SIZE_MAX : 0;
    for (size_t i = g->outputs.count; i-- > 0;) {
        const char *name = g->outputs.items[i].name;
        if (s->output ? strcasestr(name, s->output) != NULL
                      : strcasestr(name, "last_hidden_state") || strcasestr(name, TOKENS_FEATURE))
            *index = i;
        else if (strcasestr(name, POOLED_NAME) || strcasestr(name, "logits") ||
                 strcmp(name, SCORES_FEATURE) == 0)
            return false;
    }
    const value *v = *index < g->outputs.count ? g->outputs.items[*index].value : NULL;
    return v && v->rank == (s->output ? 2 : 3) && type_is_float(v->type) &&
           dim_fixed(dim_resolve(v->shape[v->rank - 1])) > 0;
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

static qrt_status add_pooling(arena *a, const model_folder *folder, graph *g, qrt_error *error)
{
    sentence_settings s;
    pooled_tokens tokens = {0};
    TRY(sentence_settings_read(a, folder, &s, error));
    if (!find_vectors(g, &s, &tokens.output))
        return QRT_OK;
    const value *vectors = g->outputs.items[tokens.output].value;
    const size_t width = (size_t)dim_fixed(dim_resolve(vectors->shape[vectors->rank - 1]));
    pooling p;
    TRY(modules_read_pooling(a, folder, &s, width, &p, error));
    if (p.mode_count == 0)
        return s.is_cross_encoder && p.steps.count == 0 ? QRT_OK
                                                        : pooling_append(g, &p, tokens, error);
    if (p.leaves_out_prefix)
        return FAIL(error, QRT_UNSUPPORTED,
                    "the pooling leaves out the prompt, whose length varies");
    tokens.mask = find_mask(g, vectors);
    if (!tokens.mask)
        return FAIL(error, QRT_UNSUPPORTED, "no input is named as the attention mask");
    return pooling_append(g, &p, tokens, error);
}

void modules_add_to_graph(arena *a, const model_folder *folder, graph *g)
{
    qrt_error why;
    if (!folder_has_modules(folder))
        return;
    pooling_remove(g); /* the files may have changed since the graph was saved */
    if (add_pooling(a, folder, g, &why) != QRT_OK)
        log_info("%s gets no output from its modules: %s", g->source, why.message);
}
