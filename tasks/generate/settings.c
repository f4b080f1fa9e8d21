#include "tasks/generate/settings.h"

#include "core/base/order.h"
#include "core/base/settings.h"
#include "core/formats/config.h"

#include <math.h>
#include <string.h>

/* transformers' max_length counts the start token, except at this, its default. */
enum { USUAL_LENGTH = 20 };

/* In rows and in cache entries, which are rows times tokens. */
enum { DEFAULT_ROWS = 64, DEFAULT_ENTRIES = 1 << 14, MAX_ENTRIES = 1 << 18 };

const char *const search_keys[] = {[SEARCH_BEAMS] = "num_beams",
                                   [SEARCH_MAX_NEW_TOKENS] = "max_new_tokens",
                                   [SEARCH_MIN_NEW_TOKENS] = "min_new_tokens",
                                   [SEARCH_LENGTH_PENALTY] = "length_penalty",
                                   [SEARCH_EARLY_STOPPING] = "early_stopping",
                                   [SEARCH_NO_REPEAT_NGRAM_SIZE] = "no_repeat_ngram_size",
                                   [SEARCH_KEYS] = NULL};

const char *const early_stopping_names[] = {
    [STOP_WHEN_UNLIKELY] = "false", [STOP_WHEN_FULL] = "true", [STOP_WHEN_CERTAIN] = "never", NULL};

/* A setting does nothing when it is absent, null, false, an empty list or this number. */
typedef struct known_setting {
    const char *key;
    double neutral;
} known_setting;

static const known_setting implemented[] = {
    {"max_length", USUAL_LENGTH}, {"min_length", 0},       {"num_beams", 1},
    {"length_penalty", 1},        {"early_stopping", NAN}, {"no_repeat_ngram_size", 0}};

/* Those of sampling, such as temperature, count only with do_sample. */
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

/* Older models keep their settings in config.json. It also wins over a generation_config.json that
 * was made from it, if it has any. */
static const config_file *deciding_file(const config_file *model, const config_file *generation)
{
    bool derived = json_is_true(config_member(generation->root, "_from_model_config"));
    bool overruled = derived && (sets_any(model, implemented, COUNT_OF(implemented)) ||
                                 sets_any(model, unimplemented, COUNT_OF(unimplemented)));
    return generation->root && !overruled ? generation : model;
}

static qrt_status read_count(const config_file *file, const char *key, size_t least, size_t most,
                             size_t *count, qrt_error *error)
{
    TRY(member_count(file->path, file->root, key, count, error));
    if (*count < least || *count > most)
        return FAIL(error, QRT_INVALID, "%s: \"%s\" must be from %zu to %zu", file->path, key,
                    least, most);
    return QRT_OK;
}

static qrt_status read_lengths(const config_file *file, search_settings *s, qrt_error *error)
{
    size_t longest = USUAL_LENGTH, shortest = 0;
    if (!config_member(file->root, "max_new_tokens"))
        TRY(read_count(file, "max_length", 2, MAX_NEW_TOKENS, &longest, error));
    TRY(read_count(file, "min_length", 0, MAX_NEW_TOKENS, &shortest, error));
    s->max_new_tokens = longest == USUAL_LENGTH ? longest : longest - 1;
    s->min_new_tokens = shortest ? shortest - 1 : 0;
    TRY(read_count(file, "max_new_tokens", 1, MAX_NEW_TOKENS, &s->max_new_tokens, error));
    return read_count(file, "min_new_tokens", 0, MAX_NEW_TOKENS, &s->min_new_tokens, error);
}

static qrt_status read_beams(const config_file *file, search_settings *s, qrt_error *error)
{
    TRY(read_count(file, "num_beams", 1, MAX_BEAMS, &s->beams, error));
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

qrt_status search_settings_read(arena *a, const char *folder, search_settings *settings,
                                qrt_error *error)
{
    config_file model, generation;
    TRY(config_read(a, folder, "config.json", &model, error));
    TRY(config_read(a, folder, "generation_config.json", &generation, error));
    const config_file *file = deciding_file(&model, &generation);
    const config_file *const files[] = {file, file == &model ? &generation : &model};

    *settings = (search_settings){.beams = 1, .length_penalty = 1};
    TRY(read_lengths(file, settings, error));
    TRY(read_beams(file, settings, error));
    TRY(read_count(file, "no_repeat_ngram_size", 0, MAX_NEW_TOKENS, &settings->no_repeat_ngram_size,
                   error));
    for (size_t i = 0; i < COUNT_OF(unimplemented); i++)
        if (has_effect(file, &unimplemented[i]))
            log_warning("%s: qrt does not implement \"%s\", so its output may differ from that of "
                        "transformers",
                        file->path, unimplemented[i].key);
    return read_special_tokens(a, files, settings, error);
}

/* ---- The user's options ---- */

bool search_options_given(const search_options *options)
{
    for (size_t key = 0; key < SEARCH_KEYS; key++)
        if (options->values[key])
            return true;
    return false;
}

static qrt_status override_count(const search_options *options, search_key key, int64_t least,
                                 int64_t most, size_t *count, qrt_error *error)
{
    int64_t number = (int64_t)*count;
    if (options->values[key])
        TRY(parse_integer(search_keys[key], options->values[key], least, most, &number, error));
    *count = (size_t)number;
    return QRT_OK;
}

qrt_status search_settings_override(search_settings *settings, const search_options *options,
                                    qrt_error *error)
{
    search_settings *s = settings;
    const char *const *values = options->values;
    TRY(override_count(options, SEARCH_BEAMS, 1, MAX_BEAMS, &s->beams, error));
    TRY(override_count(options, SEARCH_MAX_NEW_TOKENS, 1, MAX_NEW_TOKENS, &s->max_new_tokens,
                       error));
    TRY(override_count(options, SEARCH_MIN_NEW_TOKENS, 0, MAX_NEW_TOKENS, &s->min_new_tokens,
                       error));
    TRY(override_count(options, SEARCH_NO_REPEAT_NGRAM_SIZE, 0, MAX_NEW_TOKENS,
                       &s->no_repeat_ngram_size, error));
    s->limit_asked_for |= values[SEARCH_MAX_NEW_TOKENS] != NULL;
    if (values[SEARCH_LENGTH_PENALTY])
        TRY(parse_real(search_keys[SEARCH_LENGTH_PENALTY], values[SEARCH_LENGTH_PENALTY],
                       -MAX_LENGTH_PENALTY, MAX_LENGTH_PENALTY, &s->length_penalty, error));
    int stopping = (int)s->early_stopping;
    if (values[SEARCH_EARLY_STOPPING])
        TRY(parse_choice(search_keys[SEARCH_EARLY_STOPPING], values[SEARCH_EARLY_STOPPING],
                         early_stopping_names, &stopping, error));
    s->early_stopping = (early_stopping)stopping;
    return QRT_OK;
}

size_t search_batch_size(const search_settings *settings, size_t wanted)
{
    size_t entries = settings->beams * settings->max_new_tokens;
    size_t size = wanted ? least_size(wanted, MAX_ENTRIES / entries)
                         : least_size(DEFAULT_ROWS / settings->beams, DEFAULT_ENTRIES / entries);
    return size ? size : 1;
}
