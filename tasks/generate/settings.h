/* A search's settings: the model's own, as transformers' generate() finds them, and the user's. */
#ifndef QRT_TASKS_GENERATE_SETTINGS_H
#define QRT_TASKS_GENERATE_SETTINGS_H

#include "core/formats/model_folder.h"
#include "core/options/arguments.h"
#include "tasks/generate/search.h"

#define GENERATION_CONFIG_FILE "generation_config.json"

/* The user's options, NULL-terminated. They have transformers' names. */
extern const option *const search_options[];
extern const option min_new_tokens_option;

/* Reads generation_config.json and config.json, and fails only if they are malformed. */
qrt_status search_settings_read(arena *a, model_folder *folder, search_settings *settings,
                                qrt_error *error);

void search_settings_override(search_settings *s, const arguments *given);

/* Why the search would not give the output that the model's files ask for, or NULL. */
const char *search_settings_refusal(const search_settings *s);

/* For sampling a decoder's work, where no output is shown: if neither the user nor the model's
 * files gave a limit, sets a short one, so that a model that never ends takes no longer than
 * others. */
void search_settings_shorten(search_settings *s);

#endif
