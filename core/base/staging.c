#include "core/base/staging.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* Concurrent runs take the lowest free N, so a leftover may have a higher N than a free one. */
enum { NUMBERS_ALWAYS_SWEPT = 8 };

/* A new path is lost only to another run's sweep, so more losses mean a faulty file system. */
enum { MOST_LOSSES = 32 };

static const char *numbered(arena *a, const char *target, unsigned number)
{
    return arena_printf(a, "%s.qrt-%u.tmp", target, number);
}

bool staging_is_intact(const staging *s)
{
    struct stat held, named;
    return fstat(s->descriptor, &held) == 0 && lstat(s->path, &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

static void close_staging(void *s)
{
    close(((const staging *)s)->descriptor);
}

bool staging_take_over(arena *a, const char *path)
{
    staging *s = ARENA_NEW(a, staging, 1);
    *s = (staging){path, open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)};
    if (s->descriptor < 0)
        return false;
    arena_defer(a, close_staging, s);
    return flock(s->descriptor, LOCK_EX | LOCK_NB) == 0 && staging_is_intact(s);
}

static void sweep(arena *a, const char *target, leftover_remover remove_folder)
{
    arena *briefly = arena_create(a);
    bool found = true;
    for (unsigned number = 0; found || number < NUMBERS_ALWAYS_SWEPT; number++) {
        const char *path = numbered(briefly, target, number);
        struct stat info;
        found = lstat(path, &info) == 0;
        if (!found || !staging_take_over(briefly, path))
            continue;
        if (S_ISREG(info.st_mode))
            unlink(path);
        else if (S_ISDIR(info.st_mode) && remove_folder)
            remove_folder(briefly, path, target);
    }
    arena_destroy(briefly);
}

static int create_file(const char *path)
{
    return open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, DEFFILEMODE);
}

/* If another run's sweep removes the folder before it is open, its number counts as taken. */
static int create_folder(const char *path)
{
    if (mkdir(path, ACCESSPERMS) != 0)
        return -1;
    const int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0 && errno == ENOENT)
        errno = EEXIST;
    return descriptor;
}

/* On a file system without locks the path stays unlocked, but then no other run can sweep it. */
static bool create_first_free(arena *a, const char *target, int (*create)(const char *), staging *s)
{
    for (unsigned number = 0, losses = 0; losses < MOST_LOSSES; number++) {
        staging made = {.path = numbered(a, target, number)};
        made.descriptor = create(made.path);
        if (made.descriptor < 0 && errno != EEXIST)
            return false;
        if (made.descriptor < 0)
            continue;
        const bool taken = flock(made.descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
        if (!taken && staging_is_intact(&made)) {
            *s = made;
            return true;
        }
        close(made.descriptor);
        losses++;
    }
    errno = ENOLCK;
    return false;
}

bool staging_create_file(arena *a, const char *target, staging *s)
{
    sweep(a, target, NULL);
    return create_first_free(a, target, create_file, s);
}

bool staging_create_folder(arena *a, const char *target, leftover_remover remove_folder, staging *s)
{
    sweep(a, target, remove_folder);
    return create_first_free(a, target, create_folder, s);
}
