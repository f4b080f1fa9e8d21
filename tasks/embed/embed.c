/* Embedding: one vector for each sample, pooled from the tokens' vectors if the graph gives those.
 */
#include "tasks/embed/embed.h"

#include "tasks/embed/modules.h"
#include "tasks/head.h"
#include "tasks/predict.h"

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

/* A model with a module that qrt lacks can still be quantized and compared. */
static qrt_status open_pooling(arena *a, const char *folder, task *t, qrt_error *error)
{
    qrt_error problem;
    pooling *steps = t->settings;
    const qrt_status status = modules_read_pooling(a, folder, t->width, steps, &problem);
    t->width = steps->width;
    if (status == QRT_UNSUPPORTED)
        t->refusal = arena_printf(a, "%s", problem.message);
    else if (status != QRT_OK)
        return FAIL(error, status, "%s", problem.message);
    return QRT_OK;
}

static qrt_status open_embedder(const task_setup *s, qrt_error *error)
{
    task *t = s->task;
    const char *folder = model_folder_path(s->folders.modules);
    TRY(head_read_width(s, 1, head_output(s)->rank == 3, error));
    if (t->per_token)
        TRY(open_pooling(s->arena, folder, t, error));
    sentence_settings settings = {0};
    if (s->takes_text)
        TRY(modules_read_settings(s->arena, folder, &settings, error));
    t->max_length = settings.max_length;
    t->lower_case = settings.lower_case;
    t->prefix = settings.prefix;
    return QRT_OK;
}

static double *pool_row(arena *a, const task *t, const batch *b, const qrt_tensor *output,
                        size_t row)
{
    const pooling *steps = t->settings;
    const size_t length = (size_t)output->shape[1];
    const size_t row_bytes = length * steps->token_width * type_bytes(output->type);
    const token_vectors tokens = {(const char *)output->data + row * row_bytes, output->type,
                                  length, b->real ? b->real + row * length : NULL,
                                  t->prefix_tokens};
    return pooling_apply(steps, &tokens, ARENA_NEW(a, double, 2 * steps->widest));
}

static qrt_status predict(const task_run *run, qrt_error *error)
{
    return predict_vectors(run, (vector_steps){.read = run->task->per_token ? pool_row : NULL},
                           error);
}

const task_type embedding_task = {
    .name = "embedding",
    .call = "embed",
    .meaning = OUTPUT_EMBEDDING,
    .output_names =
        (const char *const[]){"sentence_embedding", "last_hidden_state", "token_embeddings", NULL},
    .settings_size = sizeof(pooling),
    .detect = detect,
    .open = open_embedder,
    .predict = predict,
    .values_key = "embedding",
    .describe = describe_values};
