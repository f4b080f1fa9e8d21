/* The options of generation's search. */
#ifndef QRT_JOBS_OPTIONS_SEARCH_H
#define QRT_JOBS_OPTIONS_SEARCH_H

#include "core/options/arguments.h"
#include "tasks/generate/settings.h"

/* By search_key. */
extern const option search_flags[SEARCH_KEYS];

/* For the lists of option groups. */
#define SEARCH_FLAGS                                                                               \
    &search_flags[SEARCH_BEAMS], &search_flags[SEARCH_MAX_NEW_TOKENS],                             \
        &search_flags[SEARCH_MIN_NEW_TOKENS], &search_flags[SEARCH_LENGTH_PENALTY],                \
        &search_flags[SEARCH_EARLY_STOPPING], &search_flags[SEARCH_NO_REPEAT_NGRAM_SIZE]

search_options search_options_from(const arguments *args);

#endif
