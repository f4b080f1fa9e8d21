#include "core/base/files/input.h"

#include "core/base/files/unpacking.h"

#include <sys/stat.h>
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

/* Either `stream` or `unpacker` gives the bytes. */
typedef struct source {
    const char *path;
    gzFile stream;
    unpacker *unpacker;
    size_t known_size; /* or 0 */
} source;

static qrt_status read_some(const source *s, uint8_t *data, size_t room, size_t *size,
                            qrt_error *error)
{
    if (s->unpacker)
        return unpacker_read(s->unpacker, data, room, size, error);
    *size = gzfread(data, 1, room, s->stream);
    return check_stream(s->stream, s->path, error);
}

/* The content is followed by a NUL, since the last read is always short. */
static qrt_status read_all(arena *a, const source *s, size_t max_bytes, bytes *content,
                           qrt_error *error)
{
    const size_t known = s->known_size;
    LIST(piece) pieces = {0};
    size_t total = 0;
    for (bool more = true; more && known <= max_bytes && total <= max_bytes;) {
        size_t size, room = total < known ? known + 1 : PIECE_BYTES;
        arena *own = arena_create(a);
        uint8_t *data = ARENA_NEW(own, uint8_t, room);
        TRY(read_some(s, data, room, &size, error));
        if (size < room)
            data[size] = '\0'; /* a decoder may have used the room as scratch */
        LIST_PUSH(a, pieces, (piece){own, {data, size}});
        total += size;
        more = size == room;
    }
    if (known > max_bytes || total > max_bytes)
        return FAIL(error, QRT_UNSUPPORTED, "%s: larger than the limit of %zu MiB", s->path,
                    max_bytes >> 20);
    *content = pieces.count == 1 ? pieces.items->content
                                 : join_pieces(a, pieces.items, pieces.count, total);
    return QRT_OK;
}

/* zlib unpacks gzip, and passes anything else through. */
static qrt_status read_through_zlib(arena *a, const char *path, size_t max_bytes, bytes *content,
                                    qrt_error *error)
{
    arena *while_open = arena_create(a);
    source s = {path, .stream = gzopen(path, "rbe")};
    if (!s.stream)
        return fail_errno(path, errno, error);
    arena_defer(while_open, close_stream, s.stream);
    struct stat info;
    s.known_size = gzdirect(s.stream) && stat(path, &info) == 0 ? (size_t)info.st_size : 0;
    const qrt_status status = read_all(a, &s, max_bytes, content, error);
    arena_destroy(while_open);
    return status;
}

qrt_status file_read(arena *a, const char *path, size_t max_bytes, bytes *content, qrt_error *error)
{
    arena *as_read = arena_create(a);
    TRY(read_through_zlib(as_read, path, max_bytes, content, error));
    const source s = {path, .unpacker = unpacker_open(as_read, path, *content)};
    if (!s.unpacker)
        return refuse_lfs_pointer(path, *content, error);
    const qrt_status status = read_all(a, &s, max_bytes, content, error);
    arena_destroy(as_read);
    return status;
}
