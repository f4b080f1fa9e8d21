#include "tasks/data/folder_files.h"

#include "core/base/file.h"

#include <string.h>

typedef struct folder_walk {
    arena *arena;
    folder_files found[FILE_KINDS];
} folder_walk;

/* Such as .DS_Store. */
static bool is_hidden(const char *name)
{
    return name[0] == '.' || strcmp(name, "__MACOSX") == 0;
}

static file_kind kind_of(const char *path)
{
    static const char *const images[] = {".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".pjpeg",
                                         ".pjp", ".mpo",  ".png", ".apng", ".webp"};
    for (size_t i = 0; i < COUNT_OF(images); i++)
        if (path_has_suffix(path, images[i]))
            return FILE_IMAGE;
    return path_has_suffix(path, ".npz") ? FILE_NPZ : FILE_OTHER;
}

static qrt_status visit(folder_walk *w, const char *path, const char *top, int depth,
                        qrt_error *error)
{
    if (!folder_exists(path)) {
        folder_files *files = &w->found[kind_of(path)];
        LIST_PUSH(w->arena, files->paths, path);
        LIST_PUSH(w->arena, files->top_folders, depth > 1 ? top : NULL);
        return QRT_OK;
    }
    if (depth == MAX_FOLDER_DEPTH)
        return FAIL(error, QRT_UNSUPPORTED, "%s: folders are nested over %d deep; is there a loop?",
                    path, MAX_FOLDER_DEPTH);
    entry_names names;
    TRY(folder_list(w->arena, path, &names, error));
    for (size_t i = 0; i < names.count; i++)
        if (!is_hidden(names.items[i]))
            TRY(visit(w, path_join(w->arena, path, names.items[i]), top ? top : names.items[i],
                      depth + 1, error));
    return QRT_OK;
}

qrt_status folder_files_find(arena *a, const char *path, folder_files *files, qrt_error *error)
{
    folder_walk w = {.arena = a};
    TRY(visit(&w, path, NULL, 0, error));
    const bool arrays = w.found[FILE_NPZ].paths.count > w.found[FILE_IMAGE].paths.count;
    *files = w.found[arrays ? FILE_NPZ : FILE_IMAGE];
    files->kind = arrays ? FILE_NPZ : FILE_IMAGE;
    const entry_names *fewer = &w.found[arrays ? FILE_IMAGE : FILE_NPZ].paths;
    const entry_names *others = &w.found[FILE_OTHER].paths;
    if (files->paths.count == 0)
        return FAIL(error, QRT_INVALID, "%s: the folder has no .png, .jpg, .webp or .npz files%s%s",
                    path, others->count ? ", only others such as " : "",
                    others->count ? others->items[0] : "");
    files->stray_count = fewer->count + others->count;
    if (files->stray_count > 0)
        files->first_stray = (fewer->count ? fewer : others)->items[0];
    return QRT_OK;
}

void folder_files_warn_of_strays(const char *path, const folder_files *files)
{
    if (files->stray_count > 0)
        log_warning("%s: files that are not %s are left out (%zu, such as %s)", path,
                    files->kind == FILE_NPZ ? ".npz" : "PNG, JPEG or WebP", files->stray_count,
                    files->first_stray);
}
