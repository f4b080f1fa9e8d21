/* Each format's own library is called. libarchive would read them all, but it loads libxml2 and
 * ICU, which would add a millisecond and 2.5 MiB to the start of every program. */
#include "core/base/files/unpacking.h"

#include "core/base/order.h"

#include <bzlib.h>
#include <limits.h>
#include <lzma.h>
#include <string.h>
#include <zstd.h>
#include <zstd_errors.h>

/* How much a decoder may hold of its earlier output. `xz -9` needs 64 MiB, `zstd --ultra` 128. */
#define MAX_WINDOW_LOG 28

typedef enum progress { GOES_ON, STREAM_ENDED, DAMAGED, WINDOW_TOO_LARGE } progress;

typedef struct format {
    const char *name;
    size_t magic_offset;
    const char *magic;
    /* Decodes some of `in` to `out`, and advances both. Starts a stream if none is open. */
    progress (*step)(unpacker *u);
} format;

struct unpacker {
    const char *path;
    const format *format;
    bytes in;
    uint8_t *out;
    size_t room;
    bool in_stream; /* a file may be several streams, as parallel compressors write it */
    bz_stream bzip2;
    lzma_stream xz;
    ZSTD_DCtx *zstd;
};

static void advance(unpacker *u, size_t taken, size_t given)
{
    u->in = (bytes){u->in.data + taken, u->in.size - taken};
    u->out += given;
    u->room -= given;
}

static progress step_bzip2(unpacker *u)
{
    bz_stream *s = &u->bzip2;
    if (!u->in_stream) {
        BZ2_bzDecompressEnd(s);
        if (BZ2_bzDecompressInit(s, 0, 0) != BZ_OK)
            out_of_memory();
    }
    s->next_in = (char *)u->in.data;
    s->avail_in = (unsigned)least_size(u->in.size, UINT_MAX);
    s->next_out = (char *)u->out;
    s->avail_out = (unsigned)least_size(u->room, UINT_MAX);
    const int code = BZ2_bzDecompress(s);
    if (code == BZ_MEM_ERROR)
        out_of_memory();
    advance(u, (size_t)((uint8_t *)s->next_in - u->in.data),
            (size_t)((uint8_t *)s->next_out - u->out));
    return code == BZ_OK ? GOES_ON : code == BZ_STREAM_END ? STREAM_ENDED : DAMAGED;
}

static progress step_xz(unpacker *u)
{
    lzma_stream *s = &u->xz;
    if (!u->in_stream &&
        lzma_stream_decoder(s, (uint64_t)1 << MAX_WINDOW_LOG, LZMA_CONCATENATED) != LZMA_OK)
        out_of_memory();
    s->next_in = u->in.data;
    s->avail_in = u->in.size;
    s->next_out = u->out;
    s->avail_out = u->room;
    const lzma_ret code = lzma_code(s, LZMA_FINISH);
    if (code == LZMA_MEM_ERROR)
        out_of_memory();
    advance(u, u->in.size - s->avail_in, u->room - s->avail_out);
    if (code == LZMA_OK || code == LZMA_BUF_ERROR)
        return GOES_ON;
    if (code == LZMA_MEMLIMIT_ERROR)
        return WINDOW_TOO_LARGE;
    return code == LZMA_STREAM_END ? STREAM_ENDED : DAMAGED;
}

static progress step_zstd(unpacker *u)
{
    if (!u->zstd) {
        u->zstd = ZSTD_createDCtx();
        if (!u->zstd)
            out_of_memory();
        ZSTD_DCtx_setParameter(u->zstd, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
    }
    ZSTD_inBuffer in = {u->in.data, u->in.size, 0};
    ZSTD_outBuffer out = {u->out, u->room, 0};
    const size_t result = ZSTD_decompressStream(u->zstd, &out, &in);
    const ZSTD_ErrorCode code = ZSTD_getErrorCode(result);
    if (code == ZSTD_error_memory_allocation)
        out_of_memory();
    if (code != ZSTD_error_no_error)
        return code == ZSTD_error_frameParameter_windowTooLarge ? WINDOW_TOO_LARGE : DAMAGED;
    advance(u, in.pos, out.pos);
    return result == 0 ? STREAM_ENDED : GOES_ON;
}

static const format formats[] = {
    {"bzip2", 4, "1AY&SY", step_bzip2}, /* the first block's mark, since text may start with BZh */
    {"xz", 0, "\3757zXZ", step_xz},
    {"Zstandard", 0, "\x28\xB5\x2F\xFD", step_zstd},
    {"Zstandard", 1, "\x2A\x4D\x18", step_zstd}}; /* a skippable frame, which pzstd writes first */

/* Each call accepts a decoder that was never started. */
static void release_decoders(void *context)
{
    unpacker *u = context;
    BZ2_bzDecompressEnd(&u->bzip2);
    lzma_end(&u->xz);
    ZSTD_freeDCtx(u->zstd);
}

unpacker *unpacker_open(arena *a, const char *path, bytes packed)
{
    for (const format *f = formats; f < formats + COUNT_OF(formats); f++) {
        if (packed.size < f->magic_offset + strlen(f->magic) ||
            memcmp(packed.data + f->magic_offset, f->magic, strlen(f->magic)) != 0)
            continue;
        unpacker *u = ARENA_NEW(a, unpacker, 1);
        *u = (unpacker){.path = path, .format = f, .in = packed};
        arena_defer(a, release_decoders, u);
        return u;
    }
    return NULL;
}

qrt_status unpacker_read(unpacker *u, uint8_t *out, size_t room, size_t *size, qrt_error *error)
{
    u->out = out;
    u->room = room;
    while (u->room > 0 && (u->in_stream || u->in.size > 0)) {
        const size_t left = u->in.size + u->room;
        const progress p = u->format->step(u);
        u->in_stream = p == GOES_ON;
        if (p == WINDOW_TOO_LARGE)
            return FAIL(error, QRT_UNSUPPORTED,
                        "%s: the %s data needs a window over the limit of %d MiB; unpack it first",
                        u->path, u->format->name, 1 << (MAX_WINDOW_LOG - 20));
        if (p == DAMAGED || (p == GOES_ON && u->in.size + u->room == left))
            return FAIL(error, QRT_INVALID, "%s: the %s data is %s", u->path, u->format->name,
                        p == DAMAGED ? "damaged" : "cut short");
    }
    *size = room - u->room;
    return QRT_OK;
}
