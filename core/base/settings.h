/* Parses the value of a setting. `what` names the setting in the error message. */
#ifndef QRT_BASE_SETTINGS_H
#define QRT_BASE_SETTINGS_H

#include "core/base/memory.h"

qrt_status parse_integer(const char *what, const char *text, int64_t min, int64_t max,
                         int64_t *number, qrt_error *error);
/* Both read a decimal point, since `guarded` has selected the "C" locale. */
qrt_status parse_real(const char *what, const char *text, int64_t min, int64_t max, double *number,
                      qrt_error *error);
qrt_status parse_any_real(const char *what, const char *text, double *number, qrt_error *error);
qrt_status parse_switch(const char *what, const char *text, bool *on, qrt_error *error);

/* Finds the index of `text`, in any letter case, among the NULL-terminated `choices`. */
qrt_status parse_choice(const char *what, const char *text, const char *const *choices, int *choice,
                        qrt_error *error);

/* The entry of NULL-terminated `names` with the fewest edits from `word`; NULL if none is near. */
const char *nearest_name(const char *word, const char *const *names);

#endif
