/* What sentence-transformers does around a model, apart from its modules: the settings of the whole
 * model (config_sentence_transformers.json) and of its Transformer (sentence_bert_config.json).
 * Each `folder` may be NULL. A setting that qrt lacks fails with QRT_UNSUPPORTED. */
#ifndef QRT_FORMATS_SENTENCE_SETTINGS_H
#define QRT_FORMATS_SENTENCE_SETTINGS_H

#include "core/formats/model_folder.h"

#define SENTENCE_MODEL_FILE "config_sentence_transformers.json"

/* The names that the Transformer's settings file has had, NULL-terminated. */
extern const char *const sentence_transformer_files[];

typedef struct sentence_settings {
    config_file model, transformer; /* the two files */
    bool is_cross_encoder;
    bool is_old;        /* it was saved before version 5.4, which changed a few results */
    bool is_from_5;     /* it was saved by a version 5 */
    const char *output; /* the graph's output that the modules take; NULL for the tokens' vectors */
    const char *feature; /* what the modules call that output */
    size_t kept_width;   /* an embedding is cut to this many numbers; SIZE_MAX keeps them all */
} sentence_settings;

qrt_status sentence_settings_read(arena *a, const model_folder *folder, sentence_settings *result,
                                  qrt_error *error);

/* What is done to a text before the model. Zero changes nothing. */
typedef struct sentence_text {
    size_t max_length;  /* in tokens; 0 leaves it to the tokenizer, and SIZE_MAX to the model */
    const char *prefix; /* the default prompt, or NULL */
    bool strips;        /* the white space at both ends is dropped */
    bool lower_case;
    bool spares_added_tokens; /* which are then not put in lower case */
    json_t *tokenizer_keys;   /* replace those of tokenizer_config.json; may be NULL */
    bool omits_special_tokens;
    int truncated_text; /* of a pair: 1 or 2, or 0 for the longer */
} sentence_text;

/* `leaves_out_prefix` is the Pooling's setting. */
qrt_status sentence_text_read(arena *a, const model_folder *folder, const sentence_settings *s,
                              bool leaves_out_prefix, sentence_text *result, qrt_error *error);

/* ---- Activations ---- */

/* Reads a member that names a class of torch.nn, and gives find_activation's name for it, or
 * "sigmoid" or "softmax". An absent member leaves `name` as it is. */
qrt_status member_activation(arena *a, const char *path, const json_t *object, const char *key,
                             const char **name, qrt_error *error);

/* Whether the folder's model_type is CrossEncoder. */
qrt_status folder_is_cross_encoder(arena *a, const model_folder *folder, bool *result,
                                   qrt_error *error);

/* What CrossEncoder.predict applies to `labels` scores, named as by member_activation. Gives NULL
 * if sentence-transformers did not save the model. `config` is config.json, and `s` is NULL unless
 * the folder is a cross-encoder's. */
qrt_status cross_encoder_activation(arena *a, const config_file *config, const sentence_settings *s,
                                    size_t labels, const char **name, qrt_error *error);

#endif
