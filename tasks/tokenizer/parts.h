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

/* The steps of a part, which is a Sequence of them, a single one, or null. */
typedef struct part_steps {
    const json_t *single, *sequence;
    size_t count, taken;
} part_steps;

part_steps pre_tokenizer_steps(const config_file *file);

/* Whether the normalizer's first step is Lowercase, which is the same for every model. */
bool normalizer_lowers_first(const config_file *file);

/* The steps after that one. */
part_steps normalizer_steps(const config_file *file);

/* NULL if all are taken. */
const json_t *next_step(const part_steps *s);

/* The next step if it has this type; or NULL. */
const json_t *take_step(part_steps *s, const char *type);

/* Fails unless all are taken. `supported` lists, for the message, what goes with this `model`. */
qrt_status refuse_more_normalizers(const config_file *file, const part_steps *s, const char *model,
                                   const char *supported, qrt_error *error);

#endif
