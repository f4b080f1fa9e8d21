#include "core/base/settings.h"

#include "core/base/file.h"
#include "core/base/json.h"
#include "core/base/order.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { MAX_INI_BYTES = 1 << 20, MAX_COMPARED = 64 };

/* inih keeps its state on the stack, so unwinding through it loses nothing. */
typedef struct ini_reading {
    arena *arena;
    const char *rest;
    int line;
    const char *section, *problem;
    const char
        *kept_value; /* of the latest line, if inih would have cut it: by length, or at `;` */
    setting_list *settings;
} ini_reading;

/* NULL if `opening` is no quote, or has no end. */
static const char *closing_quote(const char *opening)
{
    if (*opening != '"' && *opening != '\'')
        return NULL;
    for (const char *at = opening + 1; *at; at++) {
        if (*at == *opening)
            return at;
        at += *opening == '"' && *at == '\\' && at[1];
    }
    return NULL;
}

/* Ends the line at a `;` after a space, or a `#` that stands by itself, outside quotes. */
static void cut_comment(char *line)
{
    char *at = line + strcspn(line, "=:");
    at += *at != '\0';
    const char *closing = closing_quote(at + strspn(at, " \t"));
    for (; *at; at++) {
        bool quoted = closing && at < closing;
        if (isblank((unsigned char)at[-1]) && !quoted &&
            (*at == ';' || (*at == '#' && (!at[1] || isblank((unsigned char)at[1]))))) {
            *at = '\0';
            break;
        }
    }
}

static char *trimmed(arena *a, const char *text)
{
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length && isblank((unsigned char)text[length - 1]))
        length--;
    return arena_text(a, text, length);
}

/* inih would cut a section's name at 49 bytes or at its first "]", and the name of a layer is often
 * longer and may have brackets. Here it ends at the "]" that ends the line or comes before a
 * comment.
 */
static bool take_section(ini_reading *r, const char *line, size_t length)
{
    for (size_t end = 1; end < length; end++) {
        if (line[end] == ']' && strchr(";#\r\n", line[end + 1 + strspn(line + end + 1, " \t")])) {
            r->section = trimmed(r->arena, arena_text(r->arena, line + 1, end - 1));
            return true;
        }
    }
    return false;
}

/* Text copied from a web page has no-break spaces. Those before the value are plain ones. */
static void plain_spaces(char *line)
{
    static const char no_break[] = "\xC2\xA0";
    const char *separator = line + strcspn(line, "=:");
    for (char *at = line; *at; at++) {
        if (strncmp(at, no_break, strlen(no_break)) == 0)
            memset(at, ' ', strlen(no_break));
        else if (at > separator && !isblank((unsigned char)*at))
            break;
    }
}

/* Drops the indentation, which inih would read as continuing the previous value. */
static char *next_line(char *buffer, int capacity, void *context)
{
    ini_reading *r = context;
    if (!*r->rest || r->problem)
        return NULL;
    r->line++;
    const char *start = r->rest + strspn(r->rest, " \t");
    size_t length = strcspn(start, "\r\n");
    r->rest = start + length;
    r->rest += *r->rest == '\r';
    r->rest += *r->rest == '\n';
    if (*start == ';' || *start == '#')
        length = 0;
    if (*start == '[' && take_section(r, start, length))
        length = 0;
    char *line = arena_text(r->arena, start, length);
    plain_spaces(line);
    cut_comment(line);
    const bool keeps_value = strlen(line) >= (size_t)capacity || strchr(line, ';');
    length = keeps_value ? strcspn(line, "=:") : strlen(line);
    r->kept_value = keeps_value && line[length] ? trimmed(r->arena, line + ++length) : NULL;
    if (*line == '[')
        r->problem = "expected [section]";
    else if (length >= (size_t)capacity)
        r->problem = "expected [section] or key = value";
    if (r->problem)
        return NULL;
    *(char *)mempcpy(buffer, line, length) = '\0';
    return buffer;
}

/* NULL if it has a bad escape. */
static const char *unquoted(arena *a, const char *text)
{
    const size_t length = strlen(text);
    const size_t quote = length >= 2 && strchr("\"'", text[0]) && text[length - 1] == text[0];
    if (!quote || text[0] != '"' || !strchr(text, '\\'))
        return arena_text(a, text + quote, length - 2 * quote);
    json_error_t problem;
    json_t *string = json_parse(text, length, JSON_DECODE_ANY, &problem);
    return string ? json_string_value(json_keep(a, string)) : NULL;
}

static int add_setting(void *context, const char *section, const char *key, const char *text)
{
    ini_reading *r = context;
    (void)section;
    text = r->kept_value ? r->kept_value : text;
    char *lowered = trimmed(r->arena, key);
    for (char *c = lowered; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    setting s = {r->section, lowered, unquoted(r->arena, text), r->line};
    if (!s.value)
        r->problem = "in double quotes a backslash starts an escape of JSON's, such as \\n; single "
                     "quotes keep it as it is";
    LIST_PUSH(r->arena, *r->settings, s);
    return 1;
}

qrt_status settings_read(arena *a, const char *path, setting_list *settings, qrt_error *error)
{
    char *text = NULL;
    size_t size = 0;
    TRY(file_read_text(a, path, MAX_INI_BYTES, &text, &size, error));
    *settings = (setting_list){0};
    ini_reading r = {.arena = a, .rest = text, .section = "", .settings = settings};
    int bad_line = ini_parse_stream(next_line, &r, add_setting, &r);
    if (bad_line)
        return FAIL(error, QRT_INVALID, "%s:%d: expected [section] or key = value", path, bad_line);
    if (r.problem)
        return FAIL(error, QRT_INVALID, "%s:%d: %s", path, r.line, r.problem);
    return QRT_OK;
}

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
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    if (!plain)
        return FAIL(error, QRT_NO_MEMORY, "out of memory");
    char *end = NULL;
    double parsed = strtod_l(text, &end, plain);
    freelocale(plain);
    if (end == text || *end)
        return FAIL(error, QRT_INVALID, "%s must be a number, not \"%s\"", what, text);
    *number = parsed;
    return QRT_OK;
}

qrt_status parse_real(const char *what, const char *text, int64_t min, int64_t max, double *number,
                      qrt_error *error)
{
    double parsed = 0;
    qrt_status status = parse_any_real(what, text, &parsed, error);
    if (status == QRT_NO_MEMORY)
        return status;
    if (status != QRT_OK || !(parsed >= (double)min && parsed <= (double)max))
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

/* Two letters differ, as after a swap, or at most half, not counting the dashes that every flag
 * has. */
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
