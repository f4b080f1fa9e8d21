#include "core/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utf8proc.h>
#include <zlib.h>

static qrt_status fail_errno(const char *path, int code, qrt_error *error)
{
    const qrt_status status = code == ENOMEM ? QRT_NO_MEMORY : QRT_IO;
    return FAIL(error, code == ENOENT ? QRT_NOT_FOUND : status, "%s: %s", path, strerror(code));
}

static bool starts_with(bytes content, const char *prefix)
{
    return content.size >= strlen(prefix) && memcmp(content.data, prefix, strlen(prefix)) == 0;
}

static qrt_status refuse_lfs_pointer(const char *path, bytes content, qrt_error *error)
{
    if (!starts_with(content, "version https://git-lfs"))
        return QRT_OK;
    return FAIL(error, QRT_INVALID,
                "%s: this is a Git LFS pointer, not the file itself; run `git lfs pull`", path);
}

/* ---- Mapped files ---- */

/* Every mapped file is listed, because file_evict's madvise would zero any other kind of memory. */
typedef struct mapping {
    uint8_t *start;
    size_t size;
    struct mapping *next;
} mapping;

static pthread_rwlock_t mappings_lock = PTHREAD_RWLOCK_INITIALIZER;
static mapping *mappings;

static void hold_mappings(void)
{
    pthread_rwlock_rdlock(&mappings_lock);
}

static void release_mappings(void)
{
    pthread_rwlock_unlock(&mappings_lock);
}

static void forget_readers(void)
{
    pthread_rwlock_init(&mappings_lock, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(hold_mappings, release_mappings, forget_readers);
}

static void unmap(void *resource)
{
    mapping *m = resource;
    pthread_rwlock_wrlock(&mappings_lock);
    mapping **link = &mappings;
    while (*link != m)
        link = &(*link)->next;
    *link = m->next;
    pthread_rwlock_unlock(&mappings_lock);
    munmap(m->start, m->size);
}

static qrt_status map_descriptor(int fd, const char *path, mapping *m, qrt_error *error)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return fail_errno(path, errno, error);
    if (!S_ISREG(info.st_mode))
        return FAIL(error, QRT_INVALID, "%s: not a regular file", path);
    m->size = (size_t)info.st_size;
    m->start = m->size ? mmap(NULL, m->size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    return m->start == MAP_FAILED ? fail_errno(path, errno, error) : QRT_OK;
}

qrt_status file_map(arena *a, const char *path, bytes *content, qrt_error *error)
{
    mapping *m = ARENA_NEW(a, mapping, 1);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail_errno(path, errno, error);
    qrt_status status = map_descriptor(fd, path, m, error);
    close(fd);
    TRY(status);
    *content = (bytes){m->size ? m->start : (const uint8_t *)"", m->size};
    if (!m->size)
        return QRT_OK;
    pthread_rwlock_wrlock(&mappings_lock);
    m->next = mappings;
    mappings = m;
    pthread_rwlock_unlock(&mappings_lock);
    arena_defer(a, unmap, m);
    return refuse_lfs_pointer(path, *content, error);
}

void file_evict(const void *data, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    pthread_rwlock_rdlock(&mappings_lock);
    for (const mapping *m = mappings; m; m = m->next) {
        size_t offset = (uintptr_t)data - (uintptr_t)m->start;
        if (offset >= m->size || size > m->size - offset)
            continue;
        size_t begin = (offset + page - 1) / page * page;
        size_t end = (offset + size) / page * page;
        if (begin < end)
            madvise(m->start + begin, end - begin, MADV_DONTNEED);
    }
    pthread_rwlock_unlock(&mappings_lock);
}

/* ---- Text ---- */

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

/* ---- Paths ---- */

bool file_exists(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && !S_ISDIR(info.st_mode);
}

bool folder_exists(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

char *path_join(arena *a, const char *folder, const char *name)
{
    return arena_printf(a, "%s%s%s", folder, path_has_suffix(folder, "/") ? "" : "/", name);
}

char *path_folder(arena *a, const char *path)
{
    size_t end = strlen(path);
    while (end > 1 && path[end - 1] == '/')
        end--;
    while (end > 0 && path[end - 1] != '/')
        end--;
    return end ? arena_text(a, path, end > 1 ? end - 1 : 1) : arena_text(a, ".", 1);
}

bool path_has_suffix(const char *path, const char *suffix)
{
    size_t length = strlen(path);
    return length >= strlen(suffix) && strcasecmp(path + length - strlen(suffix), suffix) == 0;
}

bool path_is_inside(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

/* ---- Output ---- */

/* Records the errno of a failed write, which a plain FILE would forget. */
static ssize_t write_output(void *cookie, const char *data, size_t size)
{
    output_file *file = cookie;
    size_t done = 0;
    while (done < size && !file->failure) {
        const ssize_t written = write(file->temporary.descriptor, data + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            file->failure = errno;
    }
    errno = file->failure ? file->failure : errno;
    return (ssize_t)done;
}

/* Closing the descriptor drops the staging lock, so it comes last. */
static void discard_output(void *resource)
{
    output_file *file = resource;
    if (!file->temporary.path)
        return;
    if (staging_is_intact(&file->temporary))
        unlink(file->temporary.path);
    if (file->stream)
        fclose(file->stream);
    close(file->temporary.descriptor);
    *file = (output_file){.path = file->path};
}

qrt_status output_file_replace(arena *a, const char *path, output_file **file, qrt_error *error)
{
    struct stat info;
    bool exists = stat(path, &info) == 0;
    if (exists && !S_ISREG(info.st_mode))
        return FAIL(error, QRT_INVALID, "%s: exists and is not a regular file", path);

    output_file *f = ARENA_NEW(a, output_file, 1);
    f->path = arena_printf(a, "%s", path);
    arena_defer(a, discard_output, f);
    if (staging_create_file(a, path, &f->temporary))
        f->stream = fopencookie(f, "wb", (cookie_io_functions_t){.write = write_output});
    if (!f->stream)
        return FAIL_ERRNO(error, path, "write");
    if (exists)
        fchmod(f->temporary.descriptor, info.st_mode & ACCESSPERMS);
    *file = f;
    return QRT_OK;
}

qrt_status output_file_open(arena *a, const char *path, output_file **file, qrt_error *error)
{
    struct stat info;
    char target[PATH_MAX];
    bool linked = lstat(path, &info) == 0 && S_ISLNK(info.st_mode) && realpath(path, target);
    return output_file_replace(a, linked ? target : path, file, error);
}

static qrt_status put_in_place(const output_file *file, qrt_error *error)
{
    fflush(file->stream);
    errno = file->failure;
    if (file->failure || fsync(file->temporary.descriptor) != 0)
        return FAIL_ERRNO(error, file->path, "write");
    if (!staging_is_intact(&file->temporary))
        return FAIL(error, QRT_IO, "%s: cannot write: %s was removed meanwhile", file->path,
                    file->temporary.path);
    return rename(file->temporary.path, file->path) == 0 ? QRT_OK
                                                         : FAIL_ERRNO(error, file->path, "write");
}

qrt_status output_file_commit(output_file *file, qrt_error *error)
{
    const qrt_status status = put_in_place(file, error);
    discard_output(file);
    return status;
}
