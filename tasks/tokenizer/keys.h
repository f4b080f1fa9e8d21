/* Refuses the settings in a tokenizer's files that qrt lacks or does not know. */
#ifndef QRT_TASKS_TOKENIZER_KEYS_H
#define QRT_TASKS_TOKENIZER_KEYS_H

#include "core/formats/config.h"

/* `file` is tokenizer_config.json. `model_config` is config.json, which dates the folder. */
qrt_status tokenizer_check_settings(arena *a, const config_file *file,
                                    const config_file *model_config, qrt_error *error);

/* Checks the fields of a tokenizer.json. A part of an unknown type is left to its reader. */
qrt_status tokenizer_check_fields(const config_file *file, qrt_error *error);

#endif
