#include "core/base/folder.h"

#include "core/base/order.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void close_folder(void *folder)
{
    closedir(folder);
}

qrt_status folder_list(arena *a, const char *path, entry_names *names, qrt_error *error)
{
    *names = (entry_names){0};
    arena *while_open = arena_create(a);
    DIR *folder = opendir(path);
    if (!folder)
        return FAIL_ERRNO(error, path, "read the folder");
    arena_defer(while_open, close_folder, folder);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            LIST_PUSH(a, *names, arena_printf(a, "%s", entry->d_name));
    arena_destroy(while_open);
    if (names->count > 1)
        qsort(names->items, names->count, sizeof *names->items, texts_ascending);
    return QRT_OK;
}

void folder_make_for(char *path, mode_t mode)
{
    for (char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, mode);
        *slash = '/';
    }
}

static void remove_under(int parent, const char *name)
{
    if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 || unlinkat(parent, name, 0) == 0)
        return;
    const int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return;
    _Alignas(struct dirent64) char entries[4 * sizeof(struct dirent64)];
    for (ssize_t size; (size = getdents64(folder, entries, sizeof entries)) > 0;)
        for (ssize_t at = 0; at < size; at += ((struct dirent64 *)(entries + at))->d_reclen)
            remove_under(folder, entries + at + offsetof(struct dirent64, d_name));
    close(folder);
    unlinkat(parent, name, AT_REMOVEDIR);
}

void folder_remove(const char *path)
{
    remove_under(AT_FDCWD, path);
}
