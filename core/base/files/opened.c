/* The kernel sets a file's modification time before it changes the bytes. So if that time is still
 * the same after a read, the read gave the old bytes.
 *
 * `cp -p` can put the old time back, if both files have it, as in a reproducible build. That shows
 * only in the file's ctime, which a harmless rename, deletion or chmod sets too. So when only the
 * ctime is new, samples of the content are compared with those taken at opening. */
#include "core/base/files/opened.h"

#include "core/base/files/input.h"
#include "core/base/map.h"
#include "core/base/order.h"

#include <fcntl.h>
#include <unistd.h>

enum { SAMPLES = 32, SAMPLE_BYTES = 64, SAMPLE_SPACING = 1 << 16, NANOSECONDS = 1000000000 };

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * NANOSECONDS + (uint64_t)time.tv_nsec);
}

/* Returns how many bytes were read before the file ended, or -1. */
static ssize_t read_at(int descriptor, size_t offset, size_t size, void *into)
{
    size_t done = 0;
    while (done < size) {
        const ssize_t got =
            pread(descriptor, (char *)into + done, size - done, (off_t)(offset + done));
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        done += got > 0 ? (size_t)got : 0;
    }
    return (ssize_t)done;
}

static uint64_t hash_samples(const opened_file *file)
{
    uint8_t samples[SAMPLES][SAMPLE_BYTES] = {0};
    const size_t spacing = greatest_size(file->size / SAMPLES, SAMPLE_SPACING);
    for (size_t i = 0; i < SAMPLES && i * spacing + SAMPLE_BYTES <= file->size; i++)
        read_at(file->descriptor, file->size - SAMPLE_BYTES - i * spacing, SAMPLE_BYTES,
                samples[i]);
    return hash_bytes(samples, sizeof samples);
}

/* False if the host program has closed the descriptor, whose number may now be another file's. */
static bool is_still_open(const opened_file *file, struct stat *now)
{
    return fstat(file->descriptor, now) == 0 && now->st_dev == file->info.st_dev &&
           now->st_ino == file->info.st_ino;
}

static bool is_unchanged(opened_file *file, const struct stat *now)
{
    if (now->st_size != file->info.st_size ||
        nanoseconds(now->st_mtim) != nanoseconds(file->info.st_mtim))
        return false;
    if (nanoseconds(now->st_ctim) != file->checked_at && hash_samples(file) != file->samples)
        return false;
    file->checked_at = nanoseconds(now->st_ctim);
    return true;
}

qrt_status opened_file_read(opened_file *file, size_t offset, size_t size, void *into,
                            qrt_error *error)
{
    const ssize_t got = read_at(file->descriptor, offset, size, into);
    if (got < 0)
        return fail_errno(file->path, errno, error);
    struct stat now;
    if (!is_still_open(file, &now))
        return FAIL(error, QRT_IO, "%s: the file is no longer open; open it again", file->path);
    if ((size_t)got < size || !is_unchanged(file, &now))
        return FAIL(error, QRT_IO,
                    "%s: the file was overwritten while in use; open it again. To replace a file "
                    "that is in use, write the new one under another name and rename it",
                    file->path);
    return QRT_OK;
}

static void close_file(void *resource)
{
    const opened_file *file = resource;
    struct stat now;
    if (is_still_open(file, &now))
        close(file->descriptor);
}

qrt_status opened_file_open(arena *a, const char *path, opened_file **opened, qrt_error *error)
{
    opened_file *file = *opened = ARENA_NEW(a, opened_file, 1);
    file->path = arena_text(a, path, strlen(path));
    file->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file->descriptor < 0)
        return fail_errno(path, errno, error);
    if (fstat(file->descriptor, &file->info) != 0) {
        const int code = errno;
        close(file->descriptor);
        return fail_errno(path, code, error);
    }
    arena_defer(a, close_file, file);
    if (!S_ISREG(file->info.st_mode))
        return FAIL(error, QRT_INVALID, "%s: not a regular file", path);
    file->size = (size_t)file->info.st_size;
    file->checked_at = nanoseconds(file->info.st_ctim);
    file->samples = hash_samples(file);

    uint8_t start[SAMPLE_BYTES];
    const size_t size = least_size(file->size, sizeof start);
    TRY(opened_file_read(file, 0, size, start, error));
    return refuse_lfs_pointer(path, (bytes){start, size}, error);
}
