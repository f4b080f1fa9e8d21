#include "jobs/save/output_folder.h"

#include "core/base/file.h"
#include "core/base/folder.h"
#include "core/base/report.h"
#include "core/formats/model.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define FORMAT_VERSION 1

/* ---- The marker ---- */

/* Adds "NAME/ENTRY" for each entry of a subfolder. */
static qrt_status list_subfolder(arena *a, const char *folder, const char *name, entry_names *names,
                                 qrt_error *error)
{
    entry_names inner;
    TRY(folder_list(a, path_join(a, folder, name), &inner, error));
    for (size_t i = 0; i < inner.count; i++)
        LIST_PUSH(a, *names, path_join(a, name, inner.items[i]));
    return QRT_OK;
}

/* False for a symbolic link to a folder. */
static bool is_subfolder(arena *a, const char *folder, const char *name)
{
    struct stat info;
    return lstat(path_join(a, folder, name), &info) == 0 && S_ISDIR(info.st_mode);
}

static qrt_status write_marker(arena *a, const char *folder, qrt_error *error)
{
    entry_names top, names = {0};
    TRY(folder_list(a, folder, &top, error));
    for (size_t i = 0; i < top.count; i++)
        if (is_subfolder(a, folder, top.items[i]))
            TRY(list_subfolder(a, folder, top.items[i], &names, error));
        else
            LIST_PUSH(a, names, top.items[i]);
    json_t *marker = json_keep(a, json_object());
    put(marker, "format_version", json_integer(FORMAT_VERSION));
    json_t *files = put(marker, "files", json_array());
    for (size_t i = 0; i < names.count; i++)
        append(files, json_string(names.items[i]));
    output_file *file;
    TRY(output_file_open(a, path_join(a, folder, MARKER_NAME), &file, error));
    if (json_dumpf(marker, file->stream, JSON_INDENT(2)) != 0 && !ferror(file->stream))
        out_of_memory();
    fputc('\n', file->stream);
    return output_file_commit(file, error);
}

/* A subfolder counts as listed if a file in it is. */
static bool is_listed(const json_t *files, const char *name, bool as_subfolder)
{
    for (size_t i = 0; i < json_array_size(files); i++) {
        const char *listed = json_string_value(json_array_get(files, i));
        if (listed && (as_subfolder ? path_is_inside(listed, name) : strcmp(listed, name) == 0))
            return true;
    }
    return false;
}

typedef struct earlier_content {
    entry_names written, added; /* qrt's files except the marker, and the user's files */
    entry_names subfolders;     /* qrt's subfolders, whose entries are in the two lists above */
} earlier_content;

static qrt_status read_earlier(arena *a, const char *successor, const char *folder,
                               const char *path, earlier_content *content, qrt_error *error)
{
    entry_names names;
    config_file marker = {0};
    int64_t version = 0;
    *content = (earlier_content){0};
    TRY(folder_list(a, folder, &names, error));
    if (model_folder_settings(a, model_folder_at(a, folder), MARKER_NAME, &marker, NULL) ==
        QRT_NO_MEMORY)
        out_of_memory();
    json_whole_number(json_object_get(marker.root, "format_version"), &version);
    const json_t *files = json_object_get(marker.root, "files");
    if (version > FORMAT_VERSION)
        return FAIL(error, QRT_UNSUPPORTED, "%s: a later version of qrt wrote this folder", path);
    if (names.count > 0 && (version != FORMAT_VERSION || !json_is_array(files)))
        return FAIL(error, QRT_INVALID,
                    "%s: qrt did not write this folder, and will not replace it; choose another",
                    path);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        const char *staged = path_join(a, successor, name);
        if (strcmp(name, MARKER_NAME) == 0)
            continue;
        if (is_listed(files, name, false) && !folder_exists(path_join(a, folder, name))) {
            LIST_PUSH(a, content->written, name);
        } else if (!strchr(name, '/') && is_subfolder(a, folder, name) && !file_exists(staged) &&
                   (is_listed(files, name, true) || folder_exists(staged))) {
            LIST_PUSH(a, content->subfolders, name);
            TRY(list_subfolder(a, folder, name, &names, error));
        } else if (file_exists(staged) || folder_exists(staged)) {
            return FAIL(error, QRT_INVALID, "%s: qrt did not write %s, and will not replace it",
                        path, name);
        } else {
            LIST_PUSH(a, content->added, name);
        }
    }
    return QRT_OK;
}

qrt_status output_folder_check(arena *a, const char *staged, const char *target, const char *path,
                               qrt_error *error)
{
    earlier_content content;
    return read_earlier(a, staged, target, path, &content, error);
}

/* ---- Removing the old folder ---- This allocates nothing, so it cannot run out of memory. */

static const char *joined(char path[PATH_MAX], const char *folder, const char *name)
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX ? path : "";
}

static void move_entry(const char *old, const char *name, const char *target)
{
    char from[PATH_MAX], to[PATH_MAX];
    struct stat info;
    if (lstat(joined(to, target, name), &info) == 0)
        return;
    folder_make_for(to, ACCESSPERMS);
    rename(joined(from, old, name), to);
}

/* The marker is removed last, and stays if any file does, even one added after `content` was read.
 * The next run then rescues that file, whereas it would delete a folder without a marker. */
static void remove_replaced(const char *old, const earlier_content *content, const char *target)
{
    char path[PATH_MAX];
    for (size_t i = 0; i < content->added.count; i++)
        move_entry(old, content->added.items[i], target);
    for (size_t i = 0; i < content->written.count; i++)
        unlink(joined(path, old, content->written.items[i]));
    for (size_t i = 0; i < content->subfolders.count; i++)
        rmdir(joined(path, old, content->subfolders.items[i]));
    if (folder_holds_only(old, MARKER_NAME))
        unlink(joined(path, old, MARKER_NAME));
    if (rmdir(old) != 0)
        log_warning("some of what was in %s could not be moved, and is in %s", target, old);
}

/* A leftover without a marker was never finished, and so holds nothing of the user's. */
void output_folder_remove_leftover(arena *a, const char *leftover, const char *target)
{
    earlier_content content;
    struct stat info;
    if (lstat(path_join(a, leftover, MARKER_NAME), &info) != 0 && errno == ENOENT)
        folder_remove(leftover);
    else if (read_earlier(a, target, leftover, leftover, &content, NULL) == QRT_OK)
        remove_replaced(leftover, &content, target);
}

/* ---- Committing ---- */

/* Returns where the earlier folder now is, or NULL with errno set and nothing changed. */
static const char *swap_in(arena *a, const char *staged, const char *target)
{
    const char *aside = arena_printf(a, "%s.%d.old", target, (int)getpid());
    if (renameat2(AT_FDCWD, staged, AT_FDCWD, target, RENAME_EXCHANGE) == 0)
        return staged;
    /* NFS and some other file systems cannot exchange. */
    if ((errno != EINVAL && errno != ENOSYS) || rename(target, aside) != 0)
        return NULL;
    if (rename(staged, target) == 0)
        return aside;
    int cause = errno;
    rename(aside, target);
    errno = cause;
    return NULL;
}

qrt_status output_folder_commit(arena *a, const char *staged, const char *target, const char *path,
                                qrt_error *error)
{
    TRY(write_marker(a, staged, error));
    struct stat info;
    const bool exists = stat(target, &info) == 0 && S_ISDIR(info.st_mode);
    if (exists)
        chmod(staged, (info.st_mode & ALLPERMS) | S_IRWXU);
    /* rename replaces an empty folder too, so any folder that is swapped out below has a marker. */
    if (rename(staged, target) == 0)
        return QRT_OK;
    if (!exists)
        return FAIL_ERRNO(error, path, "write");
    earlier_content earlier;
    TRY(read_earlier(a, staged, target, path, &earlier, error));
    staging_take_over(a, target); /* or another run might take it for a leftover */
    const char *old = swap_in(a, staged, target);
    if (!old)
        return FAIL_ERRNO(error, path, "replace the folder");
    remove_replaced(old, &earlier, target);
    return QRT_OK;
}
