/* Embedding: one vector for each sample. If the model gives a vector for each token, the task pools
 * them with nodes of its own, which take an added input that says which tokens to pool. That input
 * knows what a saved graph cannot: the length of a call's prefix, and the padding of a model that
 * has no mask. */
#include "core/formats/sentence/modules.h"
#include "tasks/head.h"
#include "tasks/predict.h"
#include "tasks/roles.h"

#define PLACES_INPUT "places of the pooled tokens"

typedef struct embedder {
    pooling pooling;
    bool is_saved;            /* the graph's own pooling serves, since no files describe one */
    const task_input *tokens; /* an input with an element for each token, or NULL */
} embedder;

/* A vector for each token is a hidden state if its name says so, or if it has the model's width. */
static bool detect(const task_setup *s)
{
    const int64_t width = head_width(s);
    if (width < 1 || head_name_has(s, "embed"))
        return width >= 1;
    if (head_output(s)->rank < 3)
        return head_name_has(s, "pool");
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

/* A model with a module that qrt lacks can still be quantized and compared. */
static qrt_status open_pooling(const task_setup *s, const model_folder *folder, qrt_error *error)
{
    task *t = s->task;
    embedder *e = t->settings;
    const graph *g = s->graph;
    const char *saved = folder_has_modules(s->folders.modules) ? NULL : pooling_source(g);
    const value *last = g->outputs.items[g->outputs.count - 1].value;
    const int64_t saved_width = last->rank == 2 ? dim_fixed(dim_resolve(last->shape[1])) : 0;
    e->is_saved = saved && saved_width > 0 && strcmp(saved, g->outputs.items[t->output].name) == 0;
    if (!e->is_saved)
        find_tokens(s, e);
    qrt_error problem;
    const qrt_status status =
        modules_read_pooling(s->arena, folder, t->width, &e->pooling, &problem);
    if (pools_by_itself(s) && model_pools_first_token(&s->config))
        e->pooling.modes[0] = POOL_CLS;
    t->width = e->is_saved ? (size_t)saved_width : e->pooling.width;
    t->appends_answer = status == QRT_OK;
    if (status == QRT_UNSUPPORTED)
        t->refusal = arena_printf(s->arena, "%s", problem.message);
    else if (status != QRT_OK)
        return FAIL(error, status, "%s", problem.message);
    return QRT_OK;
}

static qrt_status open_embedder(const task_setup *s, qrt_error *error)
{
    task *t = s->task;
    const model_folder *folder = s->folders.modules;
    const size_t pooled = head_find_output(s->graph, "pooler_output");
    if (head_output(s)->rank == 3 && pools_by_itself(s) && pooled != NO_OUTPUT &&
        s->graph->outputs.items[pooled].value->rank == 2)
        t->output = t->second_output = pooled;
    TRY(head_read_width(s, 1, head_output(s)->rank == 3, error));
    if (t->per_token)
        TRY(open_pooling(s, folder, error));
    sentence_settings settings = {0};
    if (s->takes_text)
        TRY(modules_read_settings(s->arena, folder, &settings, error));
    t->max_length = settings.max_length;
    t->lower_case = settings.lower_case;
    t->prefix = settings.prefix;
    return QRT_OK;
}

static qrt_status append_pooling(const task *t, graph *g, qrt_error *error)
{
    const embedder *e = t->settings;
    if (e->is_saved)
        return QRT_OK;
    const value *like = e->tokens ? g->inputs.items[e->tokens - t->inputs] : NULL;
    const pooled_tokens tokens = {
        t->output, like ? graph_add_input(g, PLACES_INPUT, QRT_I32, 2, like->shape) : NULL,
        .numbered = like != NULL, .from_first = t->tokenizer && !e->pooling.leaves_out_prefix};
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

static qrt_status predict(const task_run *run, qrt_error *error)
{
    return predict_vectors(run, (vector_steps){0}, error);
}

const task_type embedding_task = {
    .name = "embedding",
    .call = "embed",
    .meaning = OUTPUT_EMBEDDING,
    .output_names =
        (const char *const[]){POOLED_NAME, "last_hidden_state", "token_embeddings", NULL},
    .settings_size = sizeof(embedder),
    .detect = detect,
    .open = open_embedder,
    .append_answer = append_pooling,
    .feed = feed_places,
    .predict = predict,
    .values_key = "embedding",
    .describe = describe_values};
