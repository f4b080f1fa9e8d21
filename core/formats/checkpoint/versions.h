/* The version of transformers that saved a folder, and the keys that it may have written.
 *
 * transformers stores any argument that a user gives it in config.json or tokenizer_config.json,
 * and ignores those that it does not know. So a key that is in none of qrt's lists is harmless,
 * unless the folder is newer than the version that the lists were checked against. */
#ifndef QRT_FORMATS_CHECKPOINT_VERSIONS_H
#define QRT_FORMATS_CHECKPOINT_VERSIONS_H

#include "core/formats/config.h"

/* All zeros if it is not known. */
typedef struct library_version {
    bool is_known;
    long major, minor;
} library_version;

/* Reads a member such as "5.4.0.dev0". */
library_version version_in(const json_t *object, const char *key);
bool version_is_at_least(library_version v, long major, long minor);

/* The version that a config.json or generation_config.json names. */
library_version transformers_version(const config_file *file);

/* Whether such a file says that transformers 5 or later saved it. */
bool saved_by_transformers_5(const config_file *config);

/* Whether it names a later version than the lists of keys were checked against. */
bool saved_after_key_lists(const config_file *config);

#endif
