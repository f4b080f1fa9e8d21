/* The parts of a tokenizer.json: "normalizer", "pre_tokenizer" and so on. */
#ifndef QRT_TASKS_TOKENIZER_PARTS_H
#define QRT_TASKS_TOKENIZER_PARTS_H

#include "core/formats/config.h"

/* The "type" of a part, or of a step in one; "none" if there is none. */
const char *part_type(const json_t *part);

/* Fails unless the part has the type `wanted`. `model` names the tokenizer kind in the message. */
qrt_status part_require(const config_file *file, const char *part, const char *wanted,
                        const char *model, qrt_error *error);

/* Fails if the part's `key` is set: anything but absent, null, false, 0 or empty. */
qrt_status part_refuse_setting(const config_file *file, const char *part, const char *key,
                               qrt_error *error);

#endif
