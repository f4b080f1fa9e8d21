#include "core/base/file.h"

#include <string.h>
#include <strings.h>
#include <sys/stat.h>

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

bool same_file(const char *left, const char *right)
{
    struct stat l, r;
    return left && right && stat(left, &l) == 0 && stat(right, &r) == 0 && l.st_dev == r.st_dev &&
           l.st_ino == r.st_ino;
}
