#include "core/base/folder.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static void close_folder(void *folder)
{
    closedir(folder);
}

static int in_byte_order(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

qrt_status folder_list(arena *a, const char *path, entry_names *names, qrt_error *error)
{
    *names = (entry_names){0};
    arena *while_open = arena_create(a);
    DIR *folder = opendir(path);
    if (!folder)
        return FAIL(error, QRT_IO, "%s: cannot read the folder: %s", path, strerror(errno));
    arena_defer(while_open, close_folder, folder);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            LIST_PUSH(a, *names, arena_printf(a, "%s", entry->d_name));
    arena_destroy(while_open);
    if (names->count > 1)
        qsort(names->items, names->count, sizeof *names->items, in_byte_order);
    return QRT_OK;
}
