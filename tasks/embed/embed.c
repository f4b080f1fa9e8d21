/* Embedding: one vector for each sample. If the model gives a vector for each token, the task pools
 * them with nodes of its own, which take an added input that says which tokens to pool. That input
 * knows what a saved graph cannot: the length of a call's prefix, and the padding of a model that
 * has no mask. */
#include "core/base/order.h"
#include "core/formats/sentence/modules.h"
#include "tasks/head.h"
#include "tasks/predict.h"
#include "tasks/roles.h"

#define PLACES_INPUT "places of the pooled tokens"

typedef struct embedder {
    pooling pooling;
    size_t kept_width;        /* cuts an embedding that the exporter's own nodes finish */
    bool cls_is_first;        /* even if the prefix is left out */
    bool is_saved;            /* the graph's own pooling serves, since no files describe one */
    const task_input *tokens; /* an input with an element for each token, or NULL */
} embedder;

static bool lacks_timm_head(const task_setup *s)
{
    const json_t *classes = config_member(s->config.root, "num_classes");
    return json_is_number(classes) && json_number_value(classes) == 0;
}

/* A vector for each token is a hidden state if its name says so, or if it has the model's width. */
static bool detect(const task_setup *s)
{
    const int64_t width = head_width(s);
    if (width < 1 || head_name_has(s, "embed"))
        return width >= 1;
    if (head_output(s)->rank < 3)
        return head_name_has(s, "pool") || head_name_has(s, "feature") || lacks_timm_head(s);
    const json_t *hidden = config_member(s->config.root, "hidden_size");
    hidden = hidden ? hidden : config_member(s->config.root, "dim");
    return head_name_has(s, "hidden") ||
           ((!hidden || json_number_value(hidden) == (double)width) && !head_name_has(s, "logits"));
}

static void find_tokens(const task_setup *s, embedder *e)
{
    task *t = s->task;
    const task_input *mask = role_input(t, ROLE_MASK), *ids = role_input(t, ROLE_IDS);
    if (mask && input_follows_tokens(s->graph->inputs.items[mask - t->inputs], head_output(s)))
        e->tokens = mask;
    else if (ids && input_follows_tokens(s->graph->inputs.items[ids - t->inputs], head_output(s)))
        e->tokens = ids;
    else if (mask && mask->rank == 2)
        t->refusal = arena_printf(s->arena, "%s: the output has shape %s, not a row for each token",
                                  t->source, dims_text(head_output(s)->shape, 3).text);
}

/* An image encoder's embedding is its own pooled output, unless the user or files choose another.
 */
static bool pools_by_itself(const task_setup *s)
{
    const task *t = s->task;
    return t->input_count == 1 && t->inputs->rank == 4 && !s->output_is_bound &&
           !folder_has_modules(s->folders.modules);
}

/* Makes the named output the task's, if the model has it with one vector for each sample. */
static bool take_vector(const task_setup *s, const char *name)
{
    const size_t found = head_find_output(s->graph, name);
    if (found == NO_OUTPUT || s->graph->outputs.items[found].value->rank != 2)
        return false;
    s->task->output = s->task->second_output = found;
    return true;
}

/* The name of the output that the graph's own pooling takes, if no files describe another. */
static const char *saved_source(const task_setup *s)
{
    const value *last = s->graph->outputs.items[s->graph->outputs.count - 1].value;
    const bool usable = last->rank == 2 && dim_fixed(dim_resolve(last->shape[1])) > 0;
    return usable && !folder_has_modules(s->folders.modules) ? pooling_source(s->graph) : NULL;
}

/* Moves from the tokens' vectors to the model's own pooled output, where that is the one to use. */
static void choose_output(const task_setup *s, const sentence_settings *settings)
{
    const char *saved = saved_source(s);
    if (s->output_is_bound || head_output(s)->rank != 3)
        return;
    if (saved || settings->output)
        take_vector(s, saved ? saved : settings->output);
    else if (pools_by_itself(s))
        take_vector(s, "pooler_output");
}

static qrt_status open_pooling(const task_setup *s, const sentence_settings *settings,
                               qrt_error *error)
{
    task *t = s->task;
    embedder *e = t->settings;
    const graph *g = s->graph;
    const char *saved = saved_source(s);
    if (saved && strcmp(saved, g->outputs.items[t->output].name) == 0) {
        t->width =
            (size_t)dim_fixed(dim_resolve(g->outputs.items[g->outputs.count - 1].value->shape[1]));
        t->appends_answer = e->is_saved = true;
        return QRT_OK;
    }
    if (!t->per_token && !(settings->output && head_name_has(s, settings->output))) {
        if (head_name_has(s, POOLED_NAME))
            e->kept_width = settings->kept_width;
        return QRT_OK;
    }
    if (t->per_token && settings->output)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: \"modality_config\" takes the output %s, but %s gives \"%s\"",
                    settings->transformer.path, settings->output, t->source,
                    g->outputs.items[t->output].name);
    if (t->per_token)
        find_tokens(s, e);
    TRY(modules_read_pooling(s->arena, s->folders.modules, settings, t->width, &e->pooling, error));
    if (settings->is_cross_encoder)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: qrt could not add this cross-encoder's modules to its graph. That needs "
                    "its modules.json beside the model, a mask, and \"include_prompt\" on",
                    t->source);
    if (pools_by_itself(s) && model_pools_first_token(&s->config))
        e->pooling.modes[0] = POOL_CLS;
    else if (pools_by_itself(s) && t->per_token)
        log_choice("%s has no output \"pooler_output\", so its embedding is the mean of its tokens",
                   t->source);
    e->cls_is_first = settings->is_old || !e->pooling.leaves_out_prefix;
    t->width = e->pooling.width;
    t->appends_answer = true;
    return QRT_OK;
}

static qrt_status open_embedder(const task_setup *s, qrt_error *error)
{
    task *t = s->task;
    embedder *e = t->settings;
    const model_folder *folder = s->folders.modules;
    sentence_settings settings;
    qrt_error problem;
    e->kept_width = SIZE_MAX;
    const qrt_status status = sentence_settings_read(s->arena, folder, &settings, &problem);
    TRY(head_defer_refusal(s, status, &problem, error));
    choose_output(s, &settings);
    TRY(head_read_width(s, 1, head_output(s)->rank == 3, error));
    if (status == QRT_OK)
        TRY(head_defer_refusal(s, open_pooling(s, &settings, &problem), &problem, error));
    if (!s->takes_text)
        return QRT_OK;
    return head_defer_refusal(s,
                              sentence_text_read(s->arena, folder, &settings,
                                                 e->pooling.leaves_out_prefix, &t->text, &problem),
                              &problem, error);
}

static qrt_status append_pooling(const task *t, graph *g, qrt_error *error)
{
    const embedder *e = t->settings;
    if (e->is_saved)
        return QRT_OK;
    const value *like = e->tokens ? g->inputs.items[e->tokens - t->inputs] : NULL;
    const pooled_tokens tokens = {
        t->output, like ? graph_add_input(g, PLACES_INPUT, QRT_I32, 2, like->shape) : NULL,
        .numbered = like != NULL, .from_first = t->tokenizer && e->cls_is_first};
    return pooling_append(g, &e->pooling, tokens, error);
}

static qrt_status feed_places(arena *a, const task *t, const batch *b, qrt_request *request,
                              qrt_error *error)
{
    const embedder *e = t->settings;
    const tensor *like = e->tokens ? &b->inputs[e->tokens - t->inputs].tensor : NULL;
    if (!like || like->rank != 2)
        return QRT_OK;
    const size_t count = (size_t)tensor_count(like), length = (size_t)like->shape[1];
    const size_t left_out = e->pooling.leaves_out_prefix ? t->prefix_tokens : 0;
    const uint8_t *real = batch_mask_rows(b) * b->length == count ? batch_mask(b) : NULL;
    int32_t *places = ARENA_NEW(a, int32_t, count);
    for (size_t first = 0; first < count; first += length)
        for (size_t i = first, place = 0; i < first + length; i++)
            if ((!real || real[i]) && ++place > left_out)
                places[i] = (int32_t)place;
    return qrt_request_set_input(request, PLACES_INPUT, QRT_I32, 2, like->shape, places, error);
}

static qrt_status truncate_answer(arena *a, const task_run *run, prediction *p, qrt_error *error)
{
    (void)a, (void)error;
    p->count = least_size(p->count, ((const embedder *)run->task->settings)->kept_width);
    return QRT_OK;
}

static qrt_status predict(const task_run *run, qrt_error *error)
{
    return predict_vectors(run, (vector_steps){.decide = truncate_answer}, error);
}

const task_type embedding_task = {
    .name = "embedding",
    .call = "embed",
    .meaning = OUTPUT_EMBEDDING,
    .output_names = (const char *const[]){POOLED_NAME, "image_embeds", "text_embeds",
                                          "last_hidden_state", TOKENS_FEATURE, NULL},
    .settings_size = sizeof(embedder),
    .detect = detect,
    .open = open_embedder,
    .append_answer = append_pooling,
    .feed = feed_places,
    .predict = predict,
    .values_key = "embedding",
    .describe = describe_values};
