/* Turns a file's bytes into UTF-8 text. */
#include "core/base/files/input.h"

#include "core/base/order.h"

#include <iconv.h>
#include <strings.h>
#include <utf8proc.h>

#define UTF8_MARK "\xEF\xBB\xBF"
#define ENCODING_ADVICE                                                                            \
    ", or name its encoding: " OPTION("encoding") " windows-1252 for Excel's CSV"

/* A single-byte encoding gives at most three bytes of UTF-8 for each of its own. */
enum { MAX_GROWTH = 3 };

/* Names that Python's users know, and iconv does not. */
static const char *const aliases[][2] = {{"latin-1", "latin1"},
                                         {"utf-8-sig", "UTF-8"},
                                         {"utf-16-le", "UTF-16LE"},
                                         {"utf-16-be", "UTF-16BE"},
                                         {"mac_roman", "macintosh"}};

static size_t line_at(const char *text, size_t offset)
{
    size_t line = 1;
    for (size_t i = 0; i < offset; i++)
        line += text[i] == '\n';
    return line;
}

static qrt_status convert(arena *a, const char *path, const char *encoding, bytes raw, char **text,
                          size_t *size, qrt_error *error)
{
    const char *name = encoding;
    for (size_t i = 0; i < COUNT_OF(aliases); i++)
        if (strcasecmp(encoding, aliases[i][0]) == 0)
            name = aliases[i][1];
    char *in = (char *)raw.data;
    size_t in_left = raw.size;
    size_t out_left = least_size(in_left * MAX_GROWTH, UINT32_MAX - 1); /* offsets have 32 bits */
    char *out = *text = arena_alloc(a, out_left + 1, 1);

    iconv_t converter = iconv_open("UTF-8", name);
    if ((intptr_t)converter == -1 && errno == EINVAL)
        return FAIL(error, QRT_UNSUPPORTED,
                    "{encoding}: there is no encoding \"%s\"; `iconv -l` lists them", encoding);
    if ((intptr_t)converter == -1)
        return fail_errno(path, errno, error);
    const bool full =
        iconv(converter, &in, &in_left, &out, &out_left) == (size_t)-1 && errno == E2BIG;
    iconv(converter, NULL, NULL, &out, &out_left); /* some encodings hold back the last letter */
    iconv_close(converter);

    *size = strlen(*text);
    if (full)
        return FAIL(error, QRT_UNSUPPORTED, "%s: too large once converted to UTF-8", path);
    if (in_left || *text + *size != out)
        return FAIL(error, QRT_INVALID, "%s:%zu: not %s text; save the file as UTF-8", path,
                    line_at(*text, *size), encoding);
    return QRT_OK;
}

static qrt_status check_utf8(const char *path, const char *encoding, bytes raw, char **text,
                             size_t *size, qrt_error *error)
{
    size_t start = starts_with(raw, UTF8_MARK) ? strlen(UTF8_MARK) : 0;
    for (size_t at = start; at < raw.size;) {
        utf8proc_int32_t code = 0;
        utf8proc_ssize_t used =
            utf8proc_iterate(raw.data + at, (utf8proc_ssize_t)(raw.size - at), &code);
        if (used <= 0 || code == 0)
            return FAIL(error, QRT_INVALID, "%s:%zu: not UTF-8 text%s; save the file as UTF-8%s",
                        path, line_at((const char *)raw.data, at),
                        used > 0 ? ", as it has a NUL" : "",
                        encoding && start == 0 && used <= 0 ? ENCODING_ADVICE : "");
        at += (size_t)used;
    }
    *text = (char *)raw.data + start;
    *size = raw.size - start;
    return QRT_OK;
}

/* UTF-8 is not copied, so a large file is never held twice. */
qrt_status text_decode(arena *a, arena *as_read, const char *path, const char *encoding, bytes raw,
                       char **text, size_t *size, qrt_error *error)
{
    const char *from = encoding && *encoding && !starts_with(raw, UTF8_MARK) ? encoding : NULL;
    if (!from && (starts_with(raw, "\xFF\xFE") || starts_with(raw, "\xFE\xFF")))
        from = "UTF-16";
    if (from) {
        const qrt_status converted = convert(a, path, from, raw, text, size, error);
        arena_destroy(as_read);
        TRY(converted);
        raw = (bytes){(const uint8_t *)*text, *size};
    }
    const qrt_status status = check_utf8(path, encoding, raw, text, size, error);
    if (status != QRT_OK && !from)
        arena_destroy(as_read);
    return status;
}

qrt_status file_read_encoded(arena *a, const char *path, const char *encoding, size_t max_bytes,
                             char **text, size_t *size, qrt_error *error)
{
    arena *as_read = arena_create(a);
    bytes raw = {0};
    TRY(file_read(as_read, path, max_bytes, &raw, error));
    return text_decode(a, as_read, path, encoding, raw, text, size, error);
}

qrt_status file_read_text(arena *a, const char *path, size_t max_bytes, char **text, size_t *size,
                          qrt_error *error)
{
    return file_read_encoded(a, path, NULL, max_bytes, text, size, error);
}
