#include "core/base/files/input.h"

#include <iconv.h>
#include <sys/stat.h>
#include <utf8proc.h>
#include <zlib.h>

static void close_stream(void *stream)
{
    gzclose(stream);
}

static qrt_status check_stream(gzFile stream, const char *path, qrt_error *error)
{
    int system_code = errno;
    int code;
    gzerror(stream, &code);
    if (code == Z_MEM_ERROR)
        out_of_memory();
    if (code == Z_ERRNO)
        return fail_errno(path, system_code, error);
    if (code != Z_OK)
        return FAIL(error, QRT_INVALID, "%s: the gzip data is %s", path,
                    code == Z_BUF_ERROR ? "cut short" : "damaged");
    return QRT_OK;
}

/* A file of unknown size is read in pieces, each freed once copied, so it is never held twice. */
#define PIECE_BYTES ((size_t)1 << 20)

typedef struct piece {
    arena *arena;
    bytes content;
} piece;

static bytes join_pieces(arena *a, const piece *pieces, size_t count, size_t total)
{
    uint8_t *whole = ARENA_NEW(a, uint8_t, total + 1);
    for (size_t i = 0, at = 0; i < count; at += pieces[i++].content.size) {
        memcpy(whole + at, pieces[i].content.data, pieces[i].content.size);
        arena_destroy(pieces[i].arena);
    }
    return (bytes){whole, total};
}

/* The content is followed by a NUL, since the last read is always short. */
static qrt_status read_stream(arena *a, gzFile stream, const char *path, size_t max_bytes,
                              bytes *content, qrt_error *error)
{
    struct stat info;
    size_t known = gzdirect(stream) && stat(path, &info) == 0 ? (size_t)info.st_size : 0;
    LIST(piece) pieces = {0};
    size_t total = 0;
    while (known <= max_bytes && total <= max_bytes && (pieces.count == 0 || !gzeof(stream))) {
        size_t room = total < known ? known + 1 : PIECE_BYTES;
        arena *own = arena_create(a);
        uint8_t *data = ARENA_NEW(own, uint8_t, room);
        size_t size = gzfread(data, 1, room, stream);
        TRY(check_stream(stream, path, error));
        LIST_PUSH(a, pieces, (piece){own, {data, size}});
        total += size;
    }
    if (known > max_bytes || total > max_bytes)
        return FAIL(error, QRT_UNSUPPORTED, "%s: larger than the limit of %zu MiB", path,
                    max_bytes >> 20);
    *content = pieces.count == 1 ? pieces.items->content
                                 : join_pieces(a, pieces.items, pieces.count, total);
    return refuse_lfs_pointer(path, *content, error);
}

qrt_status file_read(arena *a, const char *path, size_t max_bytes, bytes *content, qrt_error *error)
{
    arena *while_open = arena_create(a);
    gzFile stream = gzopen(path, "rbe");
    if (!stream)
        return fail_errno(path, errno, error);
    arena_defer(while_open, close_stream, stream);
    qrt_status status = read_stream(a, stream, path, max_bytes, content, error);
    arena_destroy(while_open);
    return status;
}

static qrt_status fail_encoding(const char *path, const char *encoding, const char *text,
                                size_t offset, qrt_error *error)
{
    size_t line = 1;
    for (size_t i = 0; i < offset; i++)
        line += text[i] == '\n';
    return FAIL(error, QRT_INVALID, "%s:%zu: not %s text; save the file as UTF-8", path, line,
                encoding);
}

static qrt_status convert_utf16(arena *a, const char *path, bytes raw, char **text, size_t *size,
                                qrt_error *error)
{
    char *in = (char *)raw.data;
    size_t in_left = raw.size;
    size_t out_left = in_left / 2 * 3;
    char *out = *text = arena_alloc(a, out_left + 1, 1);

    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return fail_errno(path, errno, error);
    iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);

    *size = strlen(*text);
    if (in_left || *text + *size != out)
        return fail_encoding(path, "UTF-16", *text, *size, error);
    return QRT_OK;
}

static qrt_status check_utf8(const char *path, bytes raw, char **text, size_t *size,
                             qrt_error *error)
{
    static const char mark[] = "\xEF\xBB\xBF";
    size_t start = starts_with(raw, mark) ? strlen(mark) : 0;
    for (size_t at = start; at < raw.size;) {
        utf8proc_int32_t code = 0;
        utf8proc_ssize_t used =
            utf8proc_iterate(raw.data + at, (utf8proc_ssize_t)(raw.size - at), &code);
        if (used <= 0 || code == 0)
            return fail_encoding(path, "UTF-8", (const char *)raw.data, at, error);
        at += (size_t)used;
    }
    *text = (char *)raw.data + start;
    *size = raw.size - start;
    return QRT_OK;
}

/* UTF-8 is not copied, so a large file is never held twice. */
qrt_status text_decode(arena *a, arena *as_read, const char *path, bytes raw, char **text,
                       size_t *size, qrt_error *error)
{
    bool wide = starts_with(raw, "\xFF\xFE") || starts_with(raw, "\xFE\xFF");
    qrt_status status = wide ? convert_utf16(a, path, raw, text, size, error)
                             : check_utf8(path, raw, text, size, error);
    if (status != QRT_OK || wide)
        arena_destroy(as_read);
    return status;
}

qrt_status file_read_text(arena *a, const char *path, size_t max_bytes, char **text, size_t *size,
                          qrt_error *error)
{
    arena *as_read = arena_create(a);
    bytes raw = {0};
    TRY(file_read(as_read, path, max_bytes, &raw, error));
    return text_decode(a, as_read, path, raw, text, size, error);
}
