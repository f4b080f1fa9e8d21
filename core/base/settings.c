#include "core/base/settings.h"

#include "core/base/order.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_COMPARED = 64 };

qrt_status parse_integer(const char *what, const char *text, int64_t min, int64_t max,
                         int64_t *number, qrt_error *error)
{
    char *end = NULL;
    errno = 0;
    long long parsed = strtoll(text, &end, 10);
    if (end == text || *end || errno || parsed < min || parsed > max)
        return FAIL(error, QRT_INVALID,
                    "%s must be a whole number from %" PRId64 " to %" PRId64 ", not \"%s\"", what,
                    min, max, text);
    *number = parsed;
    return QRT_OK;
}

qrt_status parse_any_real(const char *what, const char *text, double *number, qrt_error *error)
{
    char *end = NULL;
    double parsed = strtod(text, &end);
    if (end == text || *end)
        return FAIL(error, QRT_INVALID, "%s must be a number, not \"%s\"", what, text);
    *number = parsed;
    return QRT_OK;
}

qrt_status parse_real(const char *what, const char *text, int64_t min, int64_t max, double *number,
                      qrt_error *error)
{
    double parsed = 0;
    if (parse_any_real(what, text, &parsed, error) != QRT_OK ||
        !(parsed >= (double)min && parsed <= (double)max))
        return FAIL(error, QRT_INVALID,
                    "%s must be a number from %" PRId64 " to %" PRId64 ", not \"%s\"", what, min,
                    max, text);
    *number = parsed;
    return QRT_OK;
}

qrt_status parse_switch(const char *what, const char *text, bool *on, qrt_error *error)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on", "0", "1", NULL};
    int choice = 0;
    if (parse_choice(what, text, words, &choice, NULL) != QRT_OK)
        return FAIL(error, QRT_INVALID, "%s must be true or false, not \"%s\"", what, text);
    *on = choice % 2;
    return QRT_OK;
}

qrt_status parse_choice(const char *what, const char *text, const char *const *choices, int *choice,
                        qrt_error *error)
{
    qrt_error listed = {""};
    for (int i = 0; choices[i]; i++) {
        if (strcasecmp(text, choices[i]) == 0) {
            *choice = i;
            return QRT_OK;
        }
        const char *separator = choices[i + 1] ? ", " : " or ";
        error_set(&listed, "%s%s%s", listed.message, i ? separator : "", choices[i]);
    }
    return FAIL(error, QRT_INVALID, "%s must be %s, not \"%s\"", what, listed.message, text);
}

static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, MAX_COMPARED);
    size_t b_length = strnlen(b, MAX_COMPARED);
    size_t row[MAX_COMPARED + 1];
    for (size_t j = 0; j <= MAX_COMPARED; j++)
        row[j] = j;
    for (size_t i = 0; i < a_length; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b_length; j++) {
            size_t replaced =
                diagonal + (tolower((unsigned char)a[i]) != tolower((unsigned char)b[j]));
            diagonal = row[j + 1];
            row[j + 1] = least_size(replaced, least_size(row[j], row[j + 1]) + 1);
        }
    }
    return row[b_length];
}

/* Near means at most two edits, as after swapped letters, or edits to at most half of the letters.
 * Leading dashes do not count as letters. */
static bool is_near(const char *word, const char *name, size_t edits)
{
    size_t typed = strlen(word + strspn(word, "-"));
    size_t meant = strlen(name + strspn(name, "-"));
    return edits < typed && (edits <= 2 || 2 * edits <= (typed > meant ? typed : meant));
}

const char *nearest_name(const char *word, const char *const *names)
{
    const char *nearest = NULL;
    size_t fewest = SIZE_MAX;
    for (; *names; names++) {
        size_t edits = edit_distance(word, *names);
        if (edits < fewest && is_near(word, *names, edits)) {
            fewest = edits;
            nearest = *names;
        }
    }
    return nearest;
}
