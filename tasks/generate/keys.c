#include "tasks/generate/keys.h"

#include "core/formats/checkpoint/versions.h"

#include <math.h>
#include <string.h>

/* clang-format off */
static const char *const implemented[] = {
    "max_length", "max_new_tokens", "min_length", "min_new_tokens", "num_beams", "length_penalty",
    "early_stopping", "decoder_start_token_id", "bos_token_id", "eos_token_id",
    "no_repeat_ngram_size", "encoder_no_repeat_ngram_size", "repetition_penalty",
    "encoder_repetition_penalty", "forced_bos_token_id", "forced_eos_token_id", "suppress_tokens",
    "begin_suppress_tokens", "bad_words_ids", "sequence_bias", "exponential_decay_length_penalty",
    "renormalize_logits", NULL};

static const char *const harmless[] = {
    /* These act only together with a key that is refused. */
    "temperature", "top_k", "top_p", "top_h", "min_p", "typical_p", "epsilon_cutoff", "eta_cutoff",
    "diversity_penalty",
    /* Drafting tokens changes the speed, and not the output. */
    "is_assistant", "num_assistant_tokens", "num_assistant_tokens_schedule",
    "assistant_confidence_threshold", "assistant_early_exit", "assistant_ensemble_weight",
    "assistant_lookbehind", "target_lookbehind", "prompt_lookup_num_tokens",
    "max_matching_ngram_size", "speculation_type", "use_mtp",
    /* How transformers computes, and what else it returns. */
    "use_cache", "cache_implementation", "cache_config", "max_cache_len", "return_legacy_cache",
    "prefill_chunk_size", "low_memory", "compile_config", "disable_compile",
    "continuous_batching_config", "output_attentions", "output_hidden_states", "output_scores",
    "output_logits", "return_dict_in_generate", "pad_token_id",
    /* It acts only on scores that are not finite, for which qrt gives an error. */
    "remove_invalid_values",
    /* Found in published files, but never read by generate(). */
    "forced_decoder_ids", "generation_kwargs", "output_past", "attn_implementation",
    "trust_remote_code", "transformers_version", "_from_model_config", "_commit_hash",
    "_original_object_hash", "_name_or_path", "_from_auto", "_from_pipeline", NULL};
/* clang-format on */

/* A key does nothing when it is absent, null, false, an empty list or this number. */
typedef struct setting {
    const char *key;
    double neutral;
} setting;

enum { IF_GREEDY = 1, WITH_BEAMS = 2, ALWAYS = IF_GREEDY | WITH_BEAMS };

static const struct {
    setting setting;
    int when;
    const char *problem;
} lacking[] = {
    {{"do_sample", 0}, ALWAYS, "asks for sampling, which qrt lacks"},
    {{"num_beam_groups", 1}, WITH_BEAMS, "asks for groups of beams, which qrt lacks"},
    {{"penalty_alpha", 0}, IF_GREEDY, "asks for contrastive search, which qrt lacks"},
    {{"dola_layers", NAN}, IF_GREEDY, "asks for DoLa decoding, which qrt lacks"},
    {{"force_words_ids", NAN}, ALWAYS, "asks for constrained beam search, which qrt lacks"},
    {{"constraints", NAN}, ALWAYS, "asks for constrained beam search, which qrt lacks"},
    {{"num_return_sequences", 1},
     ALWAYS,
     "asks for several outputs for each text, which qrt lacks"},
    {{"guidance_scale", 1}, ALWAYS, "asks for classifier-free guidance, which qrt lacks"},
    {{"watermarking_config", NAN}, ALWAYS, "asks for a watermark, which qrt lacks"},
    {{"token_healing", 0}, ALWAYS, "asks for token healing, which qrt lacks"},
    {{"stop_strings", NAN}, ALWAYS, "asks for stop strings, which qrt lacks"},
    {{"max_time", NAN}, ALWAYS, "asks for a time limit, which qrt lacks"},
    {{"force_bos_token_to_be_generated", 0},
     ALWAYS,
     "asks for BART's old way to force a token, which qrt lacks"}};

/* The keys by which transformers 4 tells that config.json has generation settings. */
static const setting legacy[] = {{"max_length", OLD_DEFAULT_LENGTH},
                                 {"min_length", 0},
                                 {"do_sample", 0},
                                 {"early_stopping", NAN},
                                 {"num_beams", 1},
                                 {"num_beam_groups", 1},
                                 {"diversity_penalty", 0},
                                 {"temperature", 1},
                                 {"top_k", 50},
                                 {"top_p", 1},
                                 {"typical_p", 1},
                                 {"repetition_penalty", 1},
                                 {"length_penalty", 1},
                                 {"no_repeat_ngram_size", 0},
                                 {"encoder_no_repeat_ngram_size", 0},
                                 {"bad_words_ids", NAN},
                                 {"num_return_sequences", 1},
                                 {"output_scores", 0},
                                 {"return_dict_in_generate", 0},
                                 {"forced_bos_token_id", NAN},
                                 {"forced_eos_token_id", NAN},
                                 {"remove_invalid_values", 0},
                                 {"exponential_decay_length_penalty", NAN},
                                 {"suppress_tokens", NAN},
                                 {"begin_suppress_tokens", NAN}};

static bool has_effect(const config_file *file, setting s)
{
    const json_t *member = config_member(file->root, s.key);
    if (json_is_number(member))
        return json_number_value(member) != s.neutral;
    return json_is_array(member) ? json_array_size(member) > 0 : member && !json_is_false(member);
}

/* ---- Which file decides ---- */

/* Older models keep their settings in config.json. In transformers 4, but not in 5, those also
 * override a generation_config.json that was derived from config.json. */
const config_file *deciding_file(const config_file *model, const config_file *generation)
{
    if (!generation->root)
        return model;
    if (!json_is_true(config_member(generation->root, "_from_model_config")) ||
        saved_by_transformers_5(generation))
        return generation;
    bool overruled = false, differs = false;
    for (size_t i = 0; i < COUNT_OF(legacy); i++) {
        const char *key = legacy[i].key;
        overruled |= has_effect(model, legacy[i]);
        differs |=
            (has_effect(model, legacy[i]) || has_effect(generation, legacy[i])) &&
            !json_equal(config_member(model->root, key), config_member(generation->root, key));
    }
    if (overruled && differs)
        log_choice("generating with the settings in %s, since %s says \"_from_model_config\"",
                   model->path, generation->path);
    return overruled ? model : generation;
}

/* ---- Refusals ---- */

/* Contrastive search needs more than one candidate. `top_k` is 50 by default. */
static bool is_moot(const config_file *file, const char *key)
{
    const json_t *top_k = config_member(file->root, "top_k");
    return strcmp(key, "penalty_alpha") == 0 && json_is_number(top_k) &&
           json_number_value(top_k) <= 1;
}

qrt_status refuse_lacking_keys(const config_file *file, bool with_beams, qrt_error *error)
{
    for (size_t i = 0; i < COUNT_OF(lacking); i++) {
        const setting s = lacking[i].setting;
        if ((lacking[i].when & (with_beams ? WITH_BEAMS : IF_GREEDY)) && has_effect(file, s) &&
            !is_moot(file, s.key))
            return config_refuse_key(file->path, s.key, lacking[i].problem, error);
    }
    return QRT_OK;
}

qrt_status refuse_unknown_keys(const config_file *generation, qrt_error *error)
{
    const char *lacking_keys[COUNT_OF(lacking) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(lacking); i++)
        lacking_keys[i] = lacking[i].setting.key;
    return config_check_keys(generation->path, generation->root,
                             KEY_LISTS(implemented, harmless, lacking_keys), error);
}
