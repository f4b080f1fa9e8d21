#include "tasks/task.h"

#include "core/base/order.h"
#include "core/base/settings.h"
#include "tasks/batching/feeds.h"
#include "tasks/embed/modules.h"
#include "tasks/head.h"
#include "tasks/roles.h"

/* For a model that states no limit anywhere, since attention's cost is quadratic. */
#define DEFAULT_MAX_LENGTH 8192

/* What SQuAD models are usually trained and scored with. */
enum { DEFAULT_EXCERPT_LENGTH = 384, DEFAULT_OVERLAP = 128, DEFAULT_ANSWER_TOKENS = 30 };

static void read_fixed_extents(const graph *g, task *t)
{
    for (size_t i = 0; i < t->input_count; i++) {
        const value *v = g->inputs.items[i];
        int64_t rows = v->rank >= 1 ? dim_fixed(dim_resolve(v->shape[0])) : 0;
        int64_t length = v->rank == 2 ? dim_fixed(dim_resolve(v->shape[1])) : 0;
        if (rows > 0)
            t->fixed_batch = (size_t)rows;
        if (length > 0)
            t->fixed_length = (size_t)length;
    }
}

/* The most tokens that the graph takes, or SIZE_MAX. */
static size_t graph_max_length(const graph *g)
{
    size_t limit = SIZE_MAX;
    for (size_t i = 0; i < g->inputs.count; i++) {
        const value *v = g->inputs.items[i];
        int64_t low = 0;
        int64_t high = INT64_MAX;
        if (v->rank == 2)
            dim_range(dim_resolve(v->shape[1]), &low, &high);
        if (high < INT32_MAX)
            limit = least_size(limit, (size_t)high);
    }
    return limit;
}

/* RoBERTa and its relatives give padding the position of its own id, and count on from there. */
static qrt_status read_first_position(const config_file *config, task *t, qrt_error *error)
{
    const char *type = "";
    size_t pad = 1;
    TRY(member_text(config->path, config->root, "model_type", &type, error));
    if (!strstr(type, "roberta") && strcmp(type, "camembert") != 0 && strcmp(type, "mpnet") != 0)
        return QRT_OK;
    TRY(member_count(config->path, config->root, "pad_token_id", &pad, error));
    t->first_position = pad + 1;
    return QRT_OK;
}

/* The most tokens that the model takes, or SIZE_MAX. */
static qrt_status read_length_limit(const graph *g, const config_file *config, const task *t,
                                    size_t *limit, qrt_error *error)
{
    const task_input *positions = role_input(t, ROLE_POSITIONS);
    size_t rows = positions && positions->id_limit > 0 ? (size_t)positions->id_limit : SIZE_MAX;
    *limit = graph_max_length(g);
    /* A RoBERTa export is bounded only by its list of token types, which is as long as the table.
     */
    if (rows == SIZE_MAX && (*limit == SIZE_MAX || t->first_position > 0))
        TRY(member_count(config->path, config->root, "max_position_embeddings", &rows, error));
    if (rows != SIZE_MAX)
        *limit = least_size(*limit, rows - least_size(rows, t->first_position));
    return QRT_OK;
}

/* `usual` is the length that the model's folder asks for. */
static qrt_status choose_max_length(const graph *g, const config_file *config, size_t wanted,
                                    size_t usual, task *t, qrt_error *error)
{
    size_t limit;
    TRY(read_first_position(config, t, error));
    TRY(read_length_limit(g, config, t, &limit, error));
    if (wanted > limit)
        return FAIL(error, QRT_INVALID, "{max_length} is %zu, but %s takes at most %zu tokens",
                    wanted, t->source, limit);
    t->max_length = wanted ? wanted : least_size(limit, usual);
    /* The length that T5 was trained on, though its relative positions allow any. */
    if (t->max_length == SIZE_MAX)
        TRY(member_count(config->path, config->root, "n_positions", &t->max_length, error));
    if (t->max_length == SIZE_MAX)
        t->max_length = DEFAULT_MAX_LENGTH;
    if (t->kind == TASK_QUESTION_ANSWERING && !wanted && !t->fixed_length)
        t->max_length = least_size(t->max_length, DEFAULT_EXCERPT_LENGTH);
    return QRT_OK;
}

static qrt_status override_answers(answer_options given, task *t, qrt_error *error)
{
    const bool asks = t->kind == TASK_QUESTION_ANSWERING;
    const bool tags = t->kind == TASK_TOKEN_CLASSIFICATION;
    if (!asks && ((given.overlap && !tags) || given.max_tokens || given.allow_none))
        return FAIL(error, QRT_INVALID,
                    "%s does not answer questions, so it takes no options for that", t->source);
    if (!asks && !tags)
        return QRT_OK;
    if (t->prefix)
        return FAIL(error, QRT_INVALID, "%s %s, which take no prefix", t->source,
                    asks ? "answers questions" : "finds entities");
    if (given.overlap > t->max_length / 2)
        return FAIL(error, QRT_INVALID, "{doc_stride} is %zu, over half of the length, %zu",
                    given.overlap, t->max_length);
    const size_t overlap = t->answers.overlap ? t->answers.overlap : DEFAULT_OVERLAP;
    const size_t tokens = t->answers.max_tokens ? t->answers.max_tokens : DEFAULT_ANSWER_TOKENS;
    t->answers = (answer_options){.overlap = given.overlap ? given.overlap
                                                           : least_size(overlap, t->max_length / 2),
                                  .max_tokens = given.max_tokens ? given.max_tokens : tokens,
                                  .allow_none = given.allow_none || t->answers.allow_none};
    return QRT_OK;
}

static qrt_status set_up_search(arena *a, const char *folder, const search_options *given,
                                const dataset *data, task *t, qrt_error *error)
{
    if (t->kind != TASK_GENERATION) {
        if (search_options_given(given))
            return FAIL(error, QRT_INVALID,
                        "%s does not generate text, so it takes no options for that", t->source);
        return QRT_OK;
    }
    if (!data->text || data->has_pairs)
        return FAIL(error, QRT_INVALID, "%s holds %s, but %s generates from single texts%s",
                    data->path, data->text ? "pairs" : "no text", t->source,
                    data->text && data->rows.marks.items->line
                        ? "; choose one with " OPTION("text_column")
                        : "");
    if (!tokenizer_decodes(t->tokenizer))
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: qrt turns tokens into text for SentencePiece tokenizers only", t->source);
    TRY(search_settings_read(a, folder, &t->search, error));
    return search_settings_override(&t->search, given, error);
}

static qrt_status override_aggregation(const char *name, task *t, qrt_error *error)
{
    if (name && t->kind != TASK_TOKEN_CLASSIFICATION)
        return FAIL(error, QRT_INVALID, "%s does not classify tokens, so it takes no aggregation",
                    t->source);
    int choice = t->aggregation;
    if (name)
        TRY(parse_choice(OPTION("aggregation"), name, aggregation_names, &choice, error));
    t->aggregation = choice;
    return QRT_OK;
}

static qrt_status set_up_entities(const char *name, const dataset *data, task *t, qrt_error *error)
{
    t->aggregation = AGGREGATE_SIMPLE;
    TRY(override_aggregation(name, t, error));
    if (t->kind == TASK_TOKEN_CLASSIFICATION && !data->text)
        t->refusal = "entities are cut from text, and the data is arrays; run those with -i";
    return QRT_OK;
}

/* A model with a module that qrt lacks can still be quantized and compared. */
static qrt_status set_up_pooling(arena *a, const char *folder, task *t, qrt_error *error)
{
    qrt_error problem;
    const qrt_status status = modules_read_pooling(a, folder, t->width, &t->pooling, &problem);
    t->width = t->pooling.width;
    if (status == QRT_UNSUPPORTED)
        t->refusal = arena_printf(a, "%s", problem.message);
    else if (status != QRT_OK)
        return FAIL(error, status, "%s", problem.message);
    return QRT_OK;
}

static qrt_status set_prefix(arena *a, const char *prefix, task *t, qrt_error *error)
{
    t->prefix = prefix;
    t->prefix_tokens = 0;
    if (!t->prefix || !*t->prefix)
        return QRT_OK;
    if (!span_is_utf8(span_of(t->prefix)))
        return FAIL(error, QRT_INVALID, "the prefix is not valid UTF-8");
    encoding e = {0};
    id_list ids = {0};
    tokenizer_split(t->tokenizer, a, t->prefix, &e, &ids, NULL);
    t->prefix_tokens = tokenizer_wrap(t->tokenizer, a, ids.items, ids.count, &e) + ids.count;
    return QRT_OK;
}

static qrt_status set_up_text(arena *a, const model *m, const config_file *config,
                              const task_options *options, task *t, qrt_error *error)
{
    TRY(roles_check_for_text(t, error));
    const char *folder = options->tokenizer ? options->tokenizer : m->folder;
    if (!folder)
        return FAIL(error, QRT_INVALID,
                    "%s: a bare file has no tokenizer; name the folder of one with {tokenizer}",
                    t->source);
    tokenizer *loaded;
    TRY(tokenizer_load(a, folder, &loaded, error));
    t->tokenizer = loaded;
    sentence_settings settings = {0};
    if (t->kind == TASK_EMBEDDING)
        TRY(modules_read_settings(a, modules_folder(a, m->folder, options->tokenizer), &settings,
                                  error));
    t->lower_case = settings.lower_case;
    TRY(set_prefix(a, t->prefix ? t->prefix : settings.prefix, t, error));
    if (t->fixed_length && !role_input(t, ROLE_MASK))
        log_warning("%s fixes its length and has no mask, so it reads the padding of shorter text",
                    t->source);
    const size_t usual = settings.max_length ? settings.max_length : tokenizer_max_length(loaded);
    TRY(choose_max_length(m->graph, config, options->max_length, usual, t, error));
    return override_answers(options->answers, t, error);
}

static qrt_status set_up_images(arena *a, const model *m, const task_options *options,
                                const dataset *data, task *t, qrt_error *error)
{
    const image_options *given = &options->images;
    const char *folder = m->folder ? m->folder : options->tokenizer;
    if (data->images)
        return preprocessing_choose(a, m->graph, folder, given, &t->images, error);
    if (given->mean || given->scale || given->resize || given->crop || given->bgr)
        return FAIL(error, QRT_INVALID, "%s is not images, so it takes no options for those",
                    data->path);
    return QRT_OK;
}

qrt_status task_open(arena *a, const model *m, const task_options *options, dataset *data,
                     task **result, qrt_error *error)
{
    const graph *g = m->graph;
    task *t = ARENA_NEW(a, task, 1);
    task_input *inputs = ARENA_NEW(a, task_input, g->inputs.count);
    *t = (task){.source = arena_printf(a, "%s", g->source),
                .inputs = inputs,
                .input_count = graph_is_seq2seq(g) ? SEQ2SEQ_DECODER_IDS : g->inputs.count,
                .prefix = options->prefix,
                .batch = options->batch};
    TRY(roles_assign(a, g, options->binds, inputs, &t->output, error));
    t->independence =
        graph_is_seq2seq(g) ? (independence){.batches = true} : graph_independence(a, g);
    read_fixed_extents(g, t);
    if (t->fixed_batch && t->batch > t->fixed_batch && !t->independence.obstacle)
        return FAIL(error, QRT_INVALID, "{batch} is %zu, but %s fixes its batch at %zu", t->batch,
                    t->source, t->fixed_batch);

    config_file config;
    const char *configured = config_folder(a, m->folder, options->tokenizer);
    TRY(config_read(a, configured, "config.json", &config, error));
    TRY(head_infer(a, g, &config, options->task, t, error));
    TRY(set_up_entities(options->aggregation, data, t, error));
    if (t->kind == TASK_EMBEDDING && t->per_token)
        TRY(set_up_pooling(a, modules_folder(a, m->folder, options->tokenizer), t, error));
    if (data->text)
        TRY(set_up_text(a, m, &config, options, t, error));
    else if (options->max_length || options->prefix)
        return FAIL(error, QRT_INVALID, "%s text, but %s is not text",
                    options->prefix ? OPTION("prefix") " goes before"
                                    : OPTION("max_length") " cuts",
                    data->path);
    TRY(set_up_images(a, m, options, data, t, error));
    TRY(set_up_search(a, configured, &options->search, data, t, error));
    if (data->arrays && !data->arrays->divided)
        TRY(feeds_divide(a, t, g, data, error));
    if (!data->arrays && t->independence.obstacle)
        log_info("%s runs a sample at a time, since %s", t->source, t->independence.obstacle);
    *result = t;
    return QRT_OK;
}

qrt_status task_override(arena *a, const task_options *options, task *t, qrt_error *error)
{
    if (options->max_length > t->max_length)
        return FAIL(error, QRT_INVALID, "{max_length} is %zu, over the model's %zu",
                    options->max_length, t->max_length);
    if (options->max_length)
        t->max_length = options->max_length;
    if (options->batch)
        t->batch = t->fixed_batch ? least_size(options->batch, t->fixed_batch) : options->batch;
    if (options->prefix)
        TRY(set_prefix(a, options->prefix, t, error));
    TRY(override_aggregation(options->aggregation, t, error));
    TRY(override_answers(options->answers, t, error));
    return search_settings_override(&t->search, &options->search, error);
}

qrt_status task_check_runnable(const task *t, qrt_error *error)
{
    if (t->kind == TASK_OTHER)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: the output \"%s\" is neither scores for known classes nor an embedding "
                    "(language models are not supported); see {task} and {bind}",
                    t->source, t->output_name);
    if (t->refusal)
        return FAIL(error, QRT_UNSUPPORTED, "%s", t->refusal);
    return QRT_OK;
}

const char *task_prepared_text(arena *a, const task *t, char_list *buffer, const char *text)
{
    if (!t->prefix && !t->lower_case)
        return text;
    void (*append)(arena *, char_list *, span) = t->lower_case ? chars_append_lower : chars_append;
    buffer->count = 0;
    append(a, buffer, span_of(t->prefix ? t->prefix : ""));
    append(a, buffer, (span){text, strlen(text) + 1});
    return buffer->items;
}

qrt_status task_check_text(const task *t, const dataset *data, qrt_error *error)
{
    if (!t->tokenizer)
        return FAIL(error, QRT_INVALID, "%s holds text, but the other data is arrays", data->path);
    size_t special = tokenizer_special_count(t->tokenizer, data->has_pairs);
    if (t->max_length <= special)
        return FAIL(error, QRT_INVALID,
                    "a maximum length of %zu leaves no room for text beside %zu special tokens",
                    t->max_length, special);
    return QRT_OK;
}

qrt_status task_session(arena *a, const graph *g, const session_options *options,
                        qrt_session **session, qrt_error *error)
{
    session_options own = *options;
    own.padded_outputs_unspecified = true;
    own.generates = graph_is_seq2seq(g);
    return session_create(a, g, &own, session, error);
}

qrt_status task_request(arena *a, const graph *g, const session_options *options,
                        qrt_session **session, qrt_request **request, qrt_error *error)
{
    TRY(task_session(a, g, options, session, error));
    return request_create(a, *session, request, error);
}
