#include "tasks/text.h"

#include "core/base/order.h"
#include "tasks/roles.h"
#include "tasks/tokenizer/characters.h"

/* For a model that states no limit anywhere, since attention's cost is quadratic. */
#define DEFAULT_MAX_LENGTH 8192

/* What SQuAD models are usually trained and scored with. */
enum { DEFAULT_OVERLAP = 128 };

const option doc_stride_option = {
    .name = "doc_stride",
    .kind = OPTION_INTEGER,
    .placeholder = "N",
    .help = "A long context, or a text whose tokens are labelled, is read in windows that overlap "
            "by N tokens. Default: 128.",
    .min = 1,
    .max = MAX_TEXT_TOKENS};

/* The most tokens that the graph takes, or SIZE_MAX. */
static size_t graph_max_length(const graph *g)
{
    size_t limit = SIZE_MAX;
    for (size_t i = 0; i < g->inputs.count; i++) {
        const value *v = g->inputs.items[i];
        const int64_t high = v->rank == 2 ? dim_resolve(v->shape[1])->high : INT64_MAX;
        if (high < INT32_MAX)
            limit = least_size(limit, (size_t)high);
    }
    return limit;
}

/* The most tokens that the model takes, or SIZE_MAX. */
static qrt_status read_length_limit(const graph *g, const config_file *config, const task *t,
                                    size_t *limit, qrt_error *error)
{
    const task_input *positions = role_input(t, ROLE_POSITIONS);
    size_t rows = positions && positions->id_limit > 0 ? (size_t)positions->id_limit : SIZE_MAX;
    *limit = graph_max_length(g);
    /* A RoBERTa export is bounded only by its token types, which count the unused positions. */
    if (rows == SIZE_MAX && (*limit == SIZE_MAX || t->first_position > 0))
        TRY(member_count(config->path, config->root, "max_position_embeddings", &rows, error));
    if (rows != SIZE_MAX)
        *limit = least_size(*limit, rows - least_size(rows, t->first_position));
    return QRT_OK;
}

static qrt_status choose_max_length(const task_setup *s, size_t wanted, qrt_error *error)
{
    task *t = s->task;
    size_t limit;
    TRY(model_first_position(&s->config, &t->first_position, error));
    TRY(read_length_limit(s->graph, &s->config, t, &limit, error));
    if (wanted > limit)
        return FAIL(error, QRT_INVALID, "{max_length} is %zu, but %s takes at most %zu tokens",
                    wanted, t->source, limit);
    const size_t usual =
        t->text.max_length ? t->text.max_length : tokenizer_max_length(t->tokenizer);
    t->max_length = wanted ? wanted : least_size(limit, usual);
    /* The length that T5 was trained on, though its relative positions allow any. */
    if (t->max_length == SIZE_MAX && !t->text.max_length)
        TRY(member_count(s->config.path, s->config.root, "n_positions", &t->max_length, error));
    if (t->max_length == SIZE_MAX)
        t->max_length = DEFAULT_MAX_LENGTH;
    if (t->type->default_length && !wanted && !t->fixed_length)
        t->max_length = least_size(t->max_length, t->type->default_length);
    return QRT_OK;
}

qrt_status text_open(const task_setup *s, const task_options *options, qrt_error *error)
{
    task *t = s->task;
    TRY(roles_check_for_text(t, error));
    if (!s->folders.tokenizer)
        return FAIL(error, QRT_INVALID,
                    "%s: a bare file has no tokenizer; name the folder of one with {tokenizer}",
                    t->source);
    tokenizer *loaded;
    const tokenizer_changes changes = {t->text.tokenizer_keys, t->text.omits_special_tokens,
                                       t->text.truncated_text};
    TRY(tokenizer_load_changed(s->arena, s->folders.tokenizer, changes, &loaded, error));
    t->tokenizer = loaded;
    t->prefix = t->text.prefix;
    if (t->fixed_length && !role_input(t, ROLE_MASK))
        log_warning("%s fixes its length and has no mask, so it reads the padding of shorter text",
                    t->source);
    return choose_max_length(s, options->max_length, error);
}

static qrt_status set_prefix(arena *a, const char *prefix, task *t, qrt_error *error)
{
    t->prefix = prefix;
    t->prefix_tokens = 0;
    if (!*t->prefix)
        return QRT_OK;
    if (!span_is_utf8(span_of(t->prefix)))
        return FAIL(error, QRT_INVALID, "the prefix is not valid UTF-8");
    text_encoder alone = {0};
    task_encode(a, t, "", NULL, t->max_length, &alone);
    const id_list *ids = &alone.encoding.ids;
    if (ids->count > 0)
        t->prefix_tokens =
            ids->count - tokenizer_is_special(t->tokenizer, ids->items[ids->count - 1]);
    return QRT_OK;
}

qrt_status text_configure(arena *a, const char *prefix, const arguments *given, task *t,
                          qrt_error *error)
{
    if (prefix || t->prefix) /* its count of tokens depends on the length too */
        TRY(set_prefix(a, prefix ? prefix : t->prefix, t, error));
    if (t->type->long_text == LONG_TEXT_TRUNCATED)
        return QRT_OK;
    if (t->prefix)
        return FAIL(error, QRT_INVALID, "%s is for %s, which takes no {prefix}", t->source,
                    t->type->name);
    const size_t most = t->max_length / 2;
    const size_t usual = least_size(t->overlap ? t->overlap : DEFAULT_OVERLAP, most);
    t->overlap = (size_t)option_integer(given, &doc_stride_option, (int64_t)usual);
    if (t->overlap > most)
        return FAIL(error, QRT_INVALID, "{doc_stride} is %zu, over half of the length, %zu",
                    t->overlap, t->max_length);
    return QRT_OK;
}

/* Whether Python's str.strip drops it. */
static bool is_stripped(int32_t c)
{
    return character_is_space(c) || (c >= '\x1c' && c <= '\x1f');
}

static span strip(span text)
{
    size_t start = 0, end = text.size;
    for (size_t at = start; at < end && is_stripped(character_next(text, &at));)
        start = at;
    for (size_t at = end; at > start && is_stripped(character_previous(text, &at));)
        end = at;
    return span_slice(text, start, end);
}

/* What the tokenizer is given: `text` itself, or a form of it in one of the two buffers. */
static const char *prepare(arena *a, const task *t, const char *prefix, const char *text,
                           char_list buffers[2])
{
    if (!text || (!prefix && !t->text.strips && !t->text.lower_case))
        return text;
    char_list *whole = &buffers[0], *lower = &buffers[1];
    whole->count = lower->count = 0;
    chars_append(a, whole, span_of(prefix ? prefix : ""));
    chars_append(a, whole, (span){text, strlen(text) + 1});
    span kept = {whole->items, whole->count - 1};
    if (t->text.strips)
        kept = strip(kept);
    if (!t->text.lower_case) {
        whole->items[kept.data + kept.size - whole->items] = '\0';
        return kept.data;
    }
    if (t->text.spares_added_tokens)
        tokenizer_append_lower(t->tokenizer, a, lower, kept);
    else
        chars_append_lower_words(a, lower, kept);
    LIST_PUSH(a, *lower, '\0');
    return lower->items;
}

void task_encode(arena *a, const task *t, const char *text, const char *pair, size_t max_length,
                 text_encoder *e)
{
    tokenizer_encode(t->tokenizer, a, prepare(a, t, t->prefix, text, e->text),
                     prepare(a, t, NULL, pair, e->pair), max_length, &e->encoding);
}

qrt_status task_check_text(const task *t, const dataset *data, qrt_error *error)
{
    if (!t->tokenizer)
        return FAIL(error, QRT_INVALID, "%s holds text, but %s was opened for images or arrays",
                    data->path, t->source);
    size_t special = tokenizer_special_count(t->tokenizer, data->has_pairs);
    if (t->max_length <= special)
        return FAIL(error, QRT_INVALID,
                    "a maximum length of %zu leaves no room for text beside %zu special tokens",
                    t->max_length, special);
    return QRT_OK;
}
