/* The JSON settings files of a model's folder. */
#ifndef QRT_FORMATS_CONFIG_H
#define QRT_FORMATS_CONFIG_H

#include "core/base/json.h"

typedef struct config_file {
    const char *path;
    json_t *root; /* an object, or NULL if there is no such file */
} config_file;

/* These read a member of `object`, a part of the file at `path`. An absent or null member, or a
 * NULL `object`, leaves the result as it is; one of another type is an error. */
qrt_status member_switch(const char *path, const json_t *object, const char *key, bool *on,
                         qrt_error *error);
qrt_status member_text(const char *path, const json_t *object, const char *key, const char **text,
                       qrt_error *error);

/* Reads a whole number, 0 or more. A number above INT32_MAX means "no limit" and gives SIZE_MAX. */
qrt_status member_count(const char *path, const json_t *object, const char *key, size_t *count,
                        qrt_error *error);

/* A whole number from `least` to `most`, at the top level of the file. */
qrt_status member_within(const config_file *file, const char *key, size_t least, size_t most,
                         size_t *count, qrt_error *error);

/* The member, or NULL if it is absent or null. */
json_t *config_member(const json_t *object, const char *key);

/* Fails with QRT_UNSUPPORTED, for a setting that would change the answer. `problem` follows the key
 * in the message, as in "asks for sampling, which qrt lacks". The message ends with the option that
 * makes qrt read the file without that key. */
qrt_status config_refuse_key(const char *path, const char *key, const char *problem,
                             qrt_error *error);

/* Refuses the first key of `object` that is not null and is in none of the `known` lists, since it
 * might change the answer. `known` and each of its lists end in NULL. */
qrt_status config_check_keys(const char *path, const json_t *object,
                             const char *const *const *known, qrt_error *error);
#define KEY_LISTS(...) ((const char *const *const[]){__VA_ARGS__, NULL})

#endif
