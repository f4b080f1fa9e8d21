/* The keys of transformers' GenerationConfig: which file holds them, and which qrt refuses. */
#ifndef QRT_TASKS_GENERATE_KEYS_H
#define QRT_TASKS_GENERATE_KEYS_H

#include "core/formats/config.h"

/* The max_length that transformers 4 has by default, and wrote into many models' files. */
enum { OLD_DEFAULT_LENGTH = 20 };

/* Of config.json and generation_config.json, the one whose settings generate() would use. */
const config_file *deciding_file(const config_file *model, const config_file *generation);

/* Refuses the first key of the deciding `file` that asks for something that qrt lacks. Some keys
 * act only `with_beams`, and some only without. */
qrt_status refuse_lacking_keys(const config_file *file, bool with_beams, qrt_error *error);

/* For generation_config.json alone, since config.json has any number of other keys. */
qrt_status refuse_unknown_keys(const config_file *generation, qrt_error *error);

#endif
