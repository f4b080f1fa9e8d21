#include "tasks/generate/settings.h"

#include <math.h>
#include <string.h>

/* transformers' default max_length. Any other value counts the start token too. */
enum { USUAL_LENGTH = 20 };

enum { MAX_BEAMS = 256, MAX_NEW_TOKENS = 1 << 16, MAX_LENGTH_PENALTY = 8 };

/* A setting does nothing when it is absent, null, false, an empty list or this number. */
typedef struct known_setting {
    const char *key;
    double neutral;
} known_setting;

static const known_setting implemented[] = {
    {"max_length", USUAL_LENGTH}, {"min_length", 0},       {"num_beams", 1},
    {"length_penalty", 1},        {"early_stopping", NAN}, {"no_repeat_ngram_size", 0}};

/* Sampling settings, such as temperature, are not listed: they matter only with do_sample. */
static const known_setting unimplemented[] = {{"do_sample", 0},
                                              {"repetition_penalty", 1},
                                              {"encoder_repetition_penalty", 1},
                                              {"encoder_no_repeat_ngram_size", 0},
                                              {"bad_words_ids", NAN},
                                              {"force_words_ids", NAN},
                                              {"forced_bos_token_id", NAN},
                                              {"forced_eos_token_id", NAN},
                                              {"suppress_tokens", NAN},
                                              {"begin_suppress_tokens", NAN},
                                              {"sequence_bias", NAN},
                                              {"exponential_decay_length_penalty", NAN},
                                              {"renormalize_logits", 0},
                                              {"remove_invalid_values", 0},
                                              {"num_beam_groups", 1},
                                              {"num_return_sequences", 1},
                                              {"penalty_alpha", 0},
                                              {"dola_layers", NAN},
                                              {"guidance_scale", 1},
                                              {"watermarking_config", NAN},
                                              {"token_healing", 0},
                                              {"stop_strings", NAN},
                                              {"max_time", NAN}};

/* ---- The model's files ---- */

static bool has_effect(const config_file *file, const known_setting *known)
{
    const json_t *member = config_member(file->root, known->key);
    if (json_is_number(member))
        return json_number_value(member) != known->neutral;
    return json_is_array(member) ? json_array_size(member) > 0 : member && !json_is_false(member);
}

static bool sets_any(const config_file *file, const known_setting *table, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (has_effect(file, &table[i]))
            return true;
    return false;
}

/* Older models keep their settings in config.json. If it has any, it also overrides a
 * generation_config.json that was derived from it. */
static const config_file *deciding_file(const config_file *model, const config_file *generation)
{
    bool derived = json_is_true(config_member(generation->root, "_from_model_config"));
    bool overruled = derived && (sets_any(model, implemented, COUNT_OF(implemented)) ||
                                 sets_any(model, unimplemented, COUNT_OF(unimplemented)));
    return generation->root && !overruled ? generation : model;
}

static qrt_status read_lengths(const config_file *file, search_settings *s, qrt_error *error)
{
    size_t longest = USUAL_LENGTH, shortest = 0;
    if (!config_member(file->root, "max_new_tokens"))
        TRY(member_within(file, "max_length", 2, MAX_NEW_TOKENS, &longest, error));
    TRY(member_within(file, "min_length", 0, MAX_NEW_TOKENS, &shortest, error));
    s->max_new_tokens = longest == USUAL_LENGTH ? longest : longest - 1;
    s->min_new_tokens = shortest ? shortest - 1 : 0;
    TRY(member_within(file, "max_new_tokens", 1, MAX_NEW_TOKENS, &s->max_new_tokens, error));
    return member_within(file, "min_new_tokens", 0, MAX_NEW_TOKENS, &s->min_new_tokens, error);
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

/* One id or a list, from the first of the two files that has the key; none if neither has. */
static qrt_status read_tokens(arena *a, const config_file *const files[2], const char *key,
                              const int32_t **tokens, size_t *count, qrt_error *error)
{
    const config_file *file = files[config_member(files[0]->root, key) ? 0 : 1];
    const json_t *member = config_member(file->root, key);
    *count = json_is_array(member) ? json_array_size(member) : member != NULL;
    int32_t *ids = ARENA_NEW(a, int32_t, *count);
    *tokens = ids;
    for (size_t i = 0; i < *count; i++) {
        int64_t id = 0;
        if (!json_whole_number(json_is_array(member) ? json_array_get(member, i) : member, &id) ||
            id < 0 || id > INT32_MAX || *count > MAX_BEAMS)
            return FAIL(error, QRT_INVALID,
                        "%s: \"%s\" must be a token's id, or a list of up to %d", file->path, key,
                        MAX_BEAMS);
        ids[i] = (int32_t)id;
    }
    return QRT_OK;
}

static qrt_status read_special_tokens(arena *a, const config_file *const files[2],
                                      search_settings *s, qrt_error *error)
{
    const int32_t *start = NULL;
    size_t count = 0;
    TRY(read_tokens(a, files, "decoder_start_token_id", &start, &count, error));
    if (count == 0)
        TRY(read_tokens(a, files, "bos_token_id", &start, &count, error));
    if (count != 1)
        return FAIL(error, QRT_INVALID, "%s: generation needs one \"decoder_start_token_id\"",
                    files[0]->path);
    s->start_token = *start;
    TRY(read_tokens(a, files, "eos_token_id", &s->end_tokens, &s->end_token_count, error));
    if (s->end_token_count == 0)
        log_warning("%s has no \"eos_token_id\", so every output runs to its longest length",
                    files[0]->path);
    return QRT_OK;
}

qrt_status search_settings_read(arena *a, model_folder *folder, search_settings *settings,
                                qrt_error *error)
{
    config_file model, generation;
    TRY(model_folder_config(folder, &model, error));
    TRY(model_folder_settings(a, folder, GENERATION_CONFIG_FILE, &generation, error));
    const config_file *file = deciding_file(&model, &generation);
    const config_file *const files[] = {file, file == &model ? &generation : &model};

    *settings = (search_settings){.beams = 1, .length_penalty = 1};
    TRY(read_lengths(file, settings, error));
    TRY(read_beams(file, settings, error));
    TRY(member_within(file, "no_repeat_ngram_size", 0, MAX_NEW_TOKENS,
                      &settings->no_repeat_ngram_size, error));
    for (size_t i = 0; i < COUNT_OF(unimplemented); i++)
        if (has_effect(file, &unimplemented[i]))
            log_warning("%s: qrt does not implement \"%s\", so its output may differ from that of "
                        "transformers",
                        file->path, unimplemented[i].key);
    return read_special_tokens(a, files, settings, error);
}

/* ---- The user's options ---- */

static const option beams_option = {
    "num_beams", WHOLE_NUMBER(1, MAX_BEAMS),
    .help = "Generate with N beams; 1 is greedy. Default, as for the next five: the model's."};
static const option max_new_tokens_option = {"max_new_tokens", WHOLE_NUMBER(1, MAX_NEW_TOKENS),
                                             .help =
                                                 "Generate at most N tokens. Most models say 20."};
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

const option *const search_options[] = {&beams_option,
                                        &max_new_tokens_option,
                                        &min_new_tokens_option,
                                        &length_penalty_option,
                                        &early_stopping_option,
                                        &no_repeat_option,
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
    override_count(given, &no_repeat_option, &s->no_repeat_ngram_size);
    s->limit_asked_for |= option_given(given, &max_new_tokens_option);
    s->length_penalty = option_real(given, &length_penalty_option, s->length_penalty);
    s->early_stopping =
        (early_stopping)option_integer(given, &early_stopping_option, s->early_stopping);
}
