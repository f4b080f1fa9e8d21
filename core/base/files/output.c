#include "core/base/file.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void (*observer_of_files)(const staging *temporary);

void output_file_set_observer(void (*observer)(const staging *temporary))
{
    observer_of_files = observer;
}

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
    if (observer_of_files)
        observer_of_files(NULL);
    if (staging_create_file(a, path, &f->temporary))
        f->stream = fopencookie(f, "wb", (cookie_io_functions_t){.write = write_output});
    if (!f->stream)
        return FAIL_ERRNO(error, path, "write");
    if (observer_of_files)
        observer_of_files(&f->temporary);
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
