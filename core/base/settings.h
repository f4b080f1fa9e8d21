/* Settings as text: INI files through inih, and the parsing of their values. */
#ifndef QRT_BASE_SETTINGS_H
#define QRT_BASE_SETTINGS_H

#include "core/base/memory.h"

typedef struct setting {
    const char *section, *key, *value; /* keys are in lower case; values lose their quotes */
    int line;
} setting;
typedef LIST(setting) setting_list;

/* In the file's order. A value may be of any length. */
qrt_status settings_read(arena *a, const char *path, setting_list *settings, qrt_error *error);

/* `what` names the option in the message. */
qrt_status parse_integer(const char *what, const char *text, int64_t min, int64_t max,
                         int64_t *number, qrt_error *error);
/* With a point for decimals, whatever the locale. */
qrt_status parse_real(const char *what, const char *text, int64_t min, int64_t max, double *number,
                      qrt_error *error);
qrt_status parse_any_real(const char *what, const char *text, double *number, qrt_error *error);
qrt_status parse_switch(const char *what, const char *text, bool *on, qrt_error *error);

/* The index of `text`, in any letter case, among NULL-terminated `choices`. */
qrt_status parse_choice(const char *what, const char *text, const char *const *choices, int *choice,
                        qrt_error *error);

/* The one of NULL-terminated `names` with the fewest edits from `word`; NULL if none is near. */
const char *nearest_name(const char *word, const char *const *names);

#endif
