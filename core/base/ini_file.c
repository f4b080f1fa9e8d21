/* inih skips comments and blank lines, finds each key, and reports malformed lines. Section names
 * and values are taken from the whole line instead, because inih would silently cut them short:
 *
 *   - a section name at 49 bytes or its first "]", which a recipe's [layer PATTERN] often exceeds;
 *   - a value at the end of a 200-byte buffer, or at a " ;" even inside quotes.
 *
 * Debian's inih has variables for some of these limits, but the host program shares them.
 * inih keeps its state on the stack, so unwinding through it leaks nothing. */
#include "core/base/ini_file.h"

#include "core/base/file.h"
#include "core/base/json.h"

#include <ctype.h>
#include <ini.h>
#include <string.h>

#define SPACES " \t\f\v"
enum { MAX_INI_BYTES = 1 << 20 };

typedef struct ini_reading {
    arena *arena;
    const char *rest, *section, *problem;
    char *value; /* what follows the current line's "=" or ":" */
    int line;
    setting_list *settings;
} ini_reading;

static char *trimmed(char *text)
{
    size_t length = strlen(text);
    while (length && strchr(SPACES, text[length - 1]))
        text[--length] = '\0';
    return text + strspn(text, SPACES);
}

/* A section name ends at the first "]" that ends the line or is followed by a comment. */
static void read_section(ini_reading *r, char *line)
{
    char *end = strchr(line, ']');
    while (end && !strchr(";#", end[1 + strspn(end + 1, SPACES)]))
        end = strchr(end + 1, ']');
    if (end)
        *end = '\0';
    else
        r->problem = "expected [section]";
    r->section = trimmed(line + 1);
}

/* Text copied from a web page has no-break spaces. Makes those before the value plain spaces. */
static void replace_no_break_spaces(char *line, const char *value)
{
    for (char *at = line; *at; at++) {
        if (strncmp(at, "\xC2\xA0", 2) == 0)
            memset(at, ' ', 2);
        else if (at >= value && !isblank((unsigned char)*at))
            break;
    }
}

/* Gives inih the start of the next line, without the indentation that inih would read as
 * continuing the previous value. Newer versions skip a line after one that fills the buffer. */
static char *next_line(char *buffer, int capacity, void *context)
{
    ini_reading *r = context;
    if (!*r->rest || r->problem)
        return NULL;
    const size_t length = strcspn(r->rest, "\r\n");
    char *line = arena_text(r->arena, r->rest, length);
    replace_no_break_spaces(line, line);
    line = trimmed(line);
    r->rest += length + (r->rest[length] == '\r');
    r->rest += *r->rest == '\n';
    r->line++;
    *buffer = '\0';
    if (*line == '[') {
        read_section(r, line);
        return buffer;
    }
    r->value = line + strcspn(line, "=:");
    r->value += *r->value != '\0';
    replace_no_break_spaces(line, r->value);
    return strncat(buffer, trimmed(line), (size_t)capacity - 2);
}

/* The quote that closes the one at `text`, or `text` itself if there is no such pair. */
static char *skip_quoted(char *text)
{
    for (char *at = text + 1; (*text == '"' || *text == '\'') && *at; at++) {
        if (*at == *text)
            return at;
        at += *text == '"' && *at == '\\' && at[1];
    }
    return text;
}

/* A comment starts, outside quotes, at a ";" after a space or at a "#" between spaces. */
static char *without_comment(char *value)
{
    char *at = skip_quoted(value + strspn(value, SPACES));
    while (*at && !(isblank((unsigned char)at[-1]) &&
                    (*at == ';' || (*at == '#' && strchr(SPACES, at[1])))))
        at++;
    *at = '\0';
    return trimmed(value);
}

/* Returns NULL for a bad escape. */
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

static int add_setting(void *context, const char *no_section, const char *key,
                       const char *cut_value)
{
    (void)no_section, (void)cut_value;
    ini_reading *r = context;
    char *lowered = arena_text(r->arena, key, strlen(key));
    for (char *c = lowered; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    setting s = {r->section, lowered, unquoted(r->arena, without_comment(r->value)), r->line};
    if (!s.value)
        r->problem = "in double quotes a backslash starts a JSON escape, such as \\n; use single "
                     "quotes for a literal backslash";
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
