/* A search's settings: the model's own, as transformers' generate() finds them, and the user's. */
#ifndef QRT_TASKS_GENERATE_SETTINGS_H
#define QRT_TASKS_GENERATE_SETTINGS_H

#include "tasks/generate/search.h"

enum { MAX_BEAMS = 256, MAX_NEW_TOKENS = 1 << 16, MAX_LENGTH_PENALTY = 8 };

typedef enum search_key {
    SEARCH_BEAMS,
    SEARCH_MAX_NEW_TOKENS,
    SEARCH_MIN_NEW_TOKENS,
    SEARCH_LENGTH_PENALTY,
    SEARCH_EARLY_STOPPING,
    SEARCH_NO_REPEAT_NGRAM_SIZE,
    SEARCH_KEYS
} search_key;

/* As transformers spells them, by search_key and by early_stopping; NULL-terminated. */
extern const char *const search_keys[], *const early_stopping_names[];

/* What the user gave for each key, or NULL. */
typedef struct search_options {
    const char *values[SEARCH_KEYS];
} search_options;

bool search_options_given(const search_options *options);

/* Reads generation_config.json and config.json in `folder`, and warns of each setting there that
 * would change the output and is not implemented. */
qrt_status search_settings_read(arena *a, const char *folder, search_settings *settings,
                                qrt_error *error);

qrt_status search_settings_override(search_settings *settings, const search_options *options,
                                    qrt_error *error);

/* The most samples that a batch should have, given that the user asked for `wanted`, or 0. It
 * bounds the caches, which are reserved for every beam to reach the longest length. */
size_t search_batch_size(const search_settings *settings, size_t wanted);

#endif
