#include "tasks/generate/settings.h"

#include "core/base/map.h"
#include "core/base/order.h"
#include "core/formats/checkpoint/versions.h"
#include "tasks/generate/keys.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { MAX_BEAMS = 256, MAX_NEW_TOKENS = 1 << 16, MAX_LENGTH_PENALTY = 8, MAX_PENALTY = 1000000 };

/* With no limit given, an output may pass its least length by this many tokens. */
enum { DEFAULT_BOUND = 1024 };

/* The default in transformers' config classes for T5 and its relatives. */
static const int32_t t5_end_token = 1;

static void bound_if_unlimited(search_settings *s)
{
    if (s->limit_origin == LIMIT_FROM_QRT)
        s->max_new_tokens = least_size(s->min_new_tokens + DEFAULT_BOUND, MAX_NEW_TOKENS);
}

/* ---- The model's files: numbers ---- */

/* max_length and min_length count the start token too. */
static qrt_status read_lengths(const config_file *file, search_settings *s, qrt_error *error)
{
    size_t longest = 0, shortest = 0;
    if (!config_member(file->root, "max_new_tokens"))
        TRY(member_within(file, "max_length", 2, MAX_NEW_TOKENS, &longest, error));
    /* transformers 4 saves its default length only along with all its other defaults. Where a user
     * set that same number, it does not count the start token. */
    if (longest == OLD_DEFAULT_LENGTH && !saved_by_transformers_5(file))
        longest = config_member(file->root, "num_return_sequences") ? 0 : longest + 1;
    TRY(member_within(file, "min_length", 0, MAX_NEW_TOKENS, &shortest, error));
    s->max_new_tokens = longest ? longest - 1 : 0;
    s->min_new_tokens = shortest ? shortest - 1 : 0;
    TRY(member_within(file, "max_new_tokens", 1, MAX_NEW_TOKENS, &s->max_new_tokens, error));
    TRY(member_within(file, "min_new_tokens", 0, MAX_NEW_TOKENS, &s->min_new_tokens, error));
    s->limit_origin = s->max_new_tokens ? LIMIT_FROM_MODEL : LIMIT_FROM_QRT;
    bound_if_unlimited(s);
    return QRT_OK;
}

static qrt_status read_beams(const config_file *file, search_settings *s, qrt_error *error)
{
    TRY(member_within(file, "num_beams", 1, MAX_BEAMS, &s->beams, error));
    const json_t *penalty = config_member(file->root, "length_penalty");
    if (penalty)
        s->length_penalty = json_is_number(penalty) ? json_number_value(penalty) : INFINITY;
    if (fabs(s->length_penalty) > MAX_LENGTH_PENALTY)
        return FAIL(error, QRT_INVALID, "%s: \"length_penalty\" must be a number from -%d to %d",
                    file->path, MAX_LENGTH_PENALTY, MAX_LENGTH_PENALTY);

    const json_t *stopping = config_member(file->root, "early_stopping");
    if (json_is_string(stopping) && strcmp(json_string_value(stopping), "never") == 0)
        s->early_stopping = STOP_WHEN_CERTAIN;
    else if (!stopping || json_is_boolean(stopping))
        s->early_stopping = json_is_true(stopping) ? STOP_WHEN_FULL : STOP_WHEN_UNLIKELY;
    else
        return FAIL(error, QRT_INVALID, "%s: \"early_stopping\" must be true, false or \"never\"",
                    file->path);
    return QRT_OK;
}

static bool is_factor(const json_t *number)
{
    return json_number_value(number) > 0 && json_number_value(number) <= MAX_PENALTY;
}

static qrt_status read_penalty(const config_file *file, const char *key, double *penalty,
                               qrt_error *error)
{
    const json_t *member = config_member(file->root, key);
    if (member && !is_factor(member))
        return FAIL(error, QRT_INVALID, "%s: \"%s\" must be a number above 0, up to %d", file->path,
                    key, MAX_PENALTY);
    *penalty = member ? json_number_value(member) : 1;
    return QRT_OK;
}

static qrt_status read_decay(const config_file *file, token_rules *rules, qrt_error *error)
{
    static const char key[] = "exponential_decay_length_penalty";
    const json_t *pair = config_member(file->root, key);
    if (!pair)
        return QRT_OK;
    int64_t start = 0;
    if (json_array_size(pair) != 2 || !json_whole_number(json_array_get(pair, 0), &start) ||
        start < 0 || !is_factor(json_array_get(pair, 1)))
        return FAIL(error, QRT_INVALID, "%s: \"%s\" must be a count of tokens and a factor above 0",
                    file->path, key);
    rules->decay_start = (size_t)start;
    rules->decay_factor = json_number_value(json_array_get(pair, 1));
    return QRT_OK;
}

/* ---- The model's files: tokens ---- */

/* Reads one id or a list of them. NULL is an empty list. */
static bool parse_tokens(arena *a, const json_t *json, token_list *tokens)
{
    const size_t count = json_is_array(json) ? json_array_size(json) : json != NULL;
    int32_t *ids = ARENA_NEW(a, int32_t, count);
    *tokens = (token_list){ids, count};
    for (size_t i = 0; i < count; i++) {
        int64_t id = 0;
        if (!json_whole_number(json_is_array(json) ? json_array_get(json, i) : json, &id) ||
            id < 0 || id > INT32_MAX)
            return false;
        ids[i] = (int32_t)id;
    }
    return true;
}

static qrt_status read_tokens(arena *a, const config_file *file, const char *key,
                              token_list *tokens, qrt_error *error)
{
    if (!parse_tokens(a, config_member(file->root, key), tokens))
        return FAIL(error, QRT_INVALID, "%s: \"%s\" must be a token's id, or a list of them",
                    file->path, key);
    return QRT_OK;
}

/* As read_tokens, for tokens that the model must be able to give. */
static qrt_status read_forced(arena *a, const config_file *file, const char *key, size_t vocabulary,
                              token_list *tokens, qrt_error *error)
{
    TRY(read_tokens(a, file, key, tokens, error));
    for (size_t i = 0; i < tokens->count; i++)
        if ((size_t)tokens->ids[i] >= vocabulary)
            return FAIL(error, QRT_INVALID, "%s: \"%s\" has the id %d, but there are %zu tokens",
                        file->path, key, tokens->ids[i], vocabulary);
    return QRT_OK;
}

/* Reads [ID, ...] or, `with_bias`, [[ID, ...], BIAS]. */
static bool parse_phrase(arena *a, const json_t *json, bool with_bias, phrase *p)
{
    const json_t *ids = with_bias ? json_array_get(json, 0) : json;
    const json_t *bias = json_array_get(json, 1);
    if (with_bias && !json_is_number(bias))
        return false;
    p->bias = with_bias ? (float)fmax(-FLT_MAX, fmin(json_number_value(bias), FLT_MAX)) : 0;
    return json_array_size(ids) > 0 && parse_tokens(a, ids, &p->tokens);
}

/* A phrase that is listed twice counts once, with its last bias. */
static qrt_status read_phrases(arena *a, const config_file *file, const char *key, bool with_bias,
                               phrase_list *phrases, qrt_error *error)
{
    const json_t *list = config_member(file->root, key);
    phrase *items = ARENA_NEW(a, phrase, json_array_size(list));
    *phrases = (phrase_list){items, 0};
    map seen = {0};
    bool valid = !list || json_is_array(list);
    for (size_t i = json_array_size(list); valid && i-- > 0;) {
        phrase *p = &items[phrases->count];
        valid = parse_phrase(a, json_array_get(list, i), with_bias, p);
        const size_t size = p->tokens.count * sizeof *p->tokens.ids;
        if (valid && !map_get(&seen, p->tokens.ids, size)) {
            map_put(a, &seen, p->tokens.ids, size, p);
            phrases->count++;
        }
    }
    if (!valid)
        return FAIL(error, QRT_INVALID, "%s: \"%s\" must be a list of items such as %s", file->path,
                    key, with_bias ? "[[5, 6], -1.5]" : "[5, 6]");
    return QRT_OK;
}

static qrt_status read_rules(arena *a, const config_file *file, const config_file *model,
                             token_rules *r, qrt_error *error)
{
    size_t vocabulary = SIZE_MAX;
    TRY(member_count(model->path, model->root, "vocab_size", &vocabulary, error));
    TRY(member_within(file, "no_repeat_ngram_size", 0, MAX_NEW_TOKENS, &r->no_repeat_ngram_size,
                      error));
    TRY(member_within(file, "encoder_no_repeat_ngram_size", 0, MAX_NEW_TOKENS,
                      &r->encoder_no_repeat_ngram_size, error));
    TRY(read_penalty(file, "repetition_penalty", &r->repetition_penalty, error));
    TRY(read_penalty(file, "encoder_repetition_penalty", &r->encoder_repetition_penalty, error));
    TRY(read_forced(a, file, "forced_bos_token_id", vocabulary, &r->forced_first, error));
    TRY(read_forced(a, file, "forced_eos_token_id", vocabulary, &r->forced_last, error));
    TRY(read_tokens(a, file, "suppress_tokens", &r->suppressed, error));
    TRY(read_tokens(a, file, "begin_suppress_tokens", &r->suppressed_first, error));
    TRY(read_phrases(a, file, "bad_words_ids", false, &r->bad_words, error));
    TRY(read_phrases(a, file, "sequence_bias", true, &r->sequence_bias, error));
    TRY(read_decay(file, r, error));
    return member_switch(file->path, file->root, "renormalize_logits", &r->renormalize, error);
}

/* Each token comes from the first of the two files that gives it. */
static qrt_status read_special_tokens(arena *a, const config_file *const files[2],
                                      search_settings *s, qrt_error *error)
{
    token_list start = {0};
    for (size_t i = 0; i < 2; i++) {
        if (start.count == 0)
            TRY(read_tokens(a, files[i], "decoder_start_token_id", &start, error));
        if (start.count == 0)
            TRY(read_tokens(a, files[i], "bos_token_id", &start, error));
        if (s->end_tokens.count == 0)
            TRY(read_tokens(a, files[i], "eos_token_id", &s->end_tokens, error));
        if (s->end_tokens.count > MAX_BEAMS)
            return FAIL(error, QRT_INVALID, "%s: \"eos_token_id\" has over %d tokens",
                        files[i]->path, MAX_BEAMS);
    }
    if (start.count != 1)
        return FAIL(error, QRT_INVALID, "%s: generation needs one \"decoder_start_token_id\"",
                    files[0]->path);
    s->start_token = start.ids[0];
    return QRT_OK;
}

static bool has_t5_end_token(const config_file *model)
{
    const char *type = json_string_value(config_member(model->root, "model_type"));
    return type && strstr(type, "t5") && !json_object_get(model->root, "eos_token_id");
}

static const char *refusal_of(arena *a, const config_file *file, bool is_generation_config,
                              bool with_beams)
{
    qrt_error why;
    const bool refused = refuse_lacking_keys(file, with_beams, &why) != QRT_OK ||
                         (is_generation_config && refuse_unknown_keys(file, &why) != QRT_OK);
    return refused ? arena_printf(a, "%s", why.message) : NULL;
}

qrt_status search_settings_read(arena *a, model_folder *folder, search_settings *settings,
                                qrt_error *error)
{
    config_file model, generation;
    TRY(model_folder_config(folder, &model, error));
    TRY(model_folder_settings(a, folder, GENERATION_CONFIG_FILE, &generation, error));
    const config_file *file = deciding_file(&model, &generation);
    const config_file *const files[] = {file, file == &model ? &generation : &model};

    *settings =
        (search_settings){.beams = 1,
                          .length_penalty = 1,
                          .refusal_if_greedy = refusal_of(a, file, file == &generation, false),
                          .refusal_with_beams = refusal_of(a, file, file == &generation, true)};
    TRY(read_lengths(file, settings, error));
    TRY(read_beams(file, settings, error));
    TRY(read_rules(a, file, &model, &settings->rules, error));
    TRY(read_special_tokens(a, files, settings, error));
    if (settings->end_tokens.count == 0 && has_t5_end_token(&model))
        settings->end_tokens = (token_list){&t5_end_token, 1};
    return QRT_OK;
}

const char *search_settings_refusal(const search_settings *s)
{
    return s->beams == 1 ? s->refusal_if_greedy : s->refusal_with_beams;
}

void search_settings_shorten(search_settings *s)
{
    if (s->limit_origin == LIMIT_FROM_QRT)
        s->max_new_tokens = OLD_DEFAULT_LENGTH;
}

/* ---- The user's options ---- */

static const option beams_option = {
    "num_beams", WHOLE_NUMBER(1, MAX_BEAMS),
    .help = "Generate with N beams; 1 is greedy. Default, as for the next six: the model's."};
static const option max_new_tokens_option = {
    "max_new_tokens", WHOLE_NUMBER(1, MAX_NEW_TOKENS),
    .help = "Generate at most N tokens. With no limit, up to 1024."};
const option min_new_tokens_option = {"min_new_tokens", WHOLE_NUMBER(0, MAX_NEW_TOKENS),
                                      .help = "Do not end before N tokens."};
static const option length_penalty_option = {
    "length_penalty",          .kind = OPTION_SIGNED_REAL,
    .placeholder = "X",        .min = -MAX_LENGTH_PENALTY,
    .max = MAX_LENGTH_PENALTY, .help = "Divide a beam's score by its length to this power."};
static const option early_stopping_option = {
    "early_stopping", .kind = OPTION_CHOICE,
    .choices = (const char *const[]){"false", "true", "never", NULL}, /* as enum early_stopping */
    .help = "End beam search when a better output is unlikely, when each beam has ended once, or "
            "when none is possible."};
static const option no_repeat_option = {"no_repeat_ngram_size", WHOLE_NUMBER(0, MAX_NEW_TOKENS),
                                        .help = "Never repeat N tokens in a row; 0 allows it."};
static const option repetition_penalty_option = {
    "repetition_penalty", .kind = OPTION_REAL, .placeholder = "X", .max = MAX_PENALTY,
    .help = "Above 1, make the tokens that an output already has less likely."};

const option *const search_options[] = {&beams_option,
                                        &max_new_tokens_option,
                                        &min_new_tokens_option,
                                        &length_penalty_option,
                                        &early_stopping_option,
                                        &no_repeat_option,
                                        &repetition_penalty_option,
                                        NULL};

static void override_count(const arguments *given, const option *o, size_t *count)
{
    *count = (size_t)option_integer(given, o, (int64_t)*count);
}

void search_settings_override(search_settings *s, const arguments *given)
{
    override_count(given, &beams_option, &s->beams);
    override_count(given, &max_new_tokens_option, &s->max_new_tokens);
    override_count(given, &min_new_tokens_option, &s->min_new_tokens);
    override_count(given, &no_repeat_option, &s->rules.no_repeat_ngram_size);
    if (option_given(given, &max_new_tokens_option))
        s->limit_origin = LIMIT_FROM_USER;
    bound_if_unlimited(s);
    s->rules.repetition_penalty =
        option_real(given, &repetition_penalty_option, s->rules.repetition_penalty);
    s->length_penalty = option_real(given, &length_penalty_option, s->length_penalty);
    s->early_stopping =
        (early_stopping)option_integer(given, &early_stopping_option, s->early_stopping);
}
