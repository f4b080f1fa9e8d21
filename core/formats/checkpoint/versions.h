/* The version of transformers that saved a folder, and the keys that it may have written.
 *
 * transformers stores any argument that a user gives it in config.json or tokenizer_config.json,
 * and ignores those that it does not know. So a key that is in none of qrt's lists is harmless,
 * unless the folder is newer than the version that the lists were checked against. */
#ifndef QRT_FORMATS_CHECKPOINT_VERSIONS_H
#define QRT_FORMATS_CHECKPOINT_VERSIONS_H

#include "core/formats/config.h"

/* Whether `config`, a config.json, says that transformers 5 or later saved it. */
bool saved_by_transformers_5(const config_file *config);

/* Whether it names a later version than the lists of keys were checked against. */
bool saved_after_key_lists(const config_file *config);

#endif
