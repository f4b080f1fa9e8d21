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

static bool is_dots(const char *name)
{
    return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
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
        if (!is_dots(entry->d_name))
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

/* Calls `visit` for each entry except "." and "..", until `visit` returns false. Returns true if it
 * reached the end. Unlike opendir, this allocates nothing. */
static bool visit_entries(int parent, const char *name,
                          bool (*visit)(int folder, const char *entry, const void *context),
                          const void *context)
{
    const int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0)
        return false;
    _Alignas(struct dirent64) char entries[4 * sizeof(struct dirent64)];
    bool going = true;
    ssize_t size = 0;
    while (going && (size = getdents64(folder, entries, sizeof entries)) > 0) {
        for (ssize_t at = 0; going && at < size;
             at += ((struct dirent64 *)(entries + at))->d_reclen) {
            const char *entry = entries + at + offsetof(struct dirent64, d_name);
            going = is_dots(entry) || visit(folder, entry, context);
        }
    }
    close(folder);
    return size == 0;
}

static bool is_named(int folder, const char *entry, const void *name)
{
    (void)folder;
    return strcmp(entry, name) == 0;
}

bool folder_holds_only(const char *path, const char *name)
{
    return visit_entries(AT_FDCWD, path, is_named, name);
}

static bool remove_entry(int folder, const char *entry, const void *unused)
{
    if (unlinkat(folder, entry, 0) != 0 && visit_entries(folder, entry, remove_entry, unused))
        unlinkat(folder, entry, AT_REMOVEDIR);
    return true;
}

void folder_remove(const char *path)
{
    if (!is_dots(path))
        remove_entry(AT_FDCWD, path, NULL);
}
