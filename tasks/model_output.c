/* A folder that qrt wrote holds qrt.json, which lists the files that qrt put there. Only those are
 * ever deleted; anything else in the folder is the user's, and moves to the folder that replaces
 * it.
 */
#include "tasks/model_output.h"

#include "core/base/file.h"
#include "core/base/folder.h"
#include "core/formats/onnx/onnx.h"
#include "tasks/config.h"
#include "tasks/embedding/modules.h"
#include "tasks/image/settings.h"
#include "tasks/same_file.h"
#include "tasks/tokenizer/tokenizer.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define MARKER_NAME "qrt.json"
#define FORMAT_VERSION 1
#define GRAPH_NAME "model.onnx"
#define FOLDER_LEVELS 2 /* an embedding's modules have subfolders */

typedef struct staged_output {
    model_output output;
    const char *target; /* `path`, with the links of an existing one resolved */
    entry_names inputs; /* the files that must not be replaced */
    bool owns_staging;  /* all that the staging folder holds is qrt's, to be removed */
} staged_output;

static qrt_status fail_errno(const char *path, const char *action, qrt_error *error)
{
    return FAIL(error, QRT_IO, "%s: cannot %s: %s", path, action, strerror(errno));
}

/* ---- Folders ---- */

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place)
{
    (void)info, (void)kind, (void)place;
    remove(path);
    return 0;
}

static void discard_staging(void *resource)
{
    const staged_output *s = resource;
    if (s->owns_staging)
        nftw(s->output.staging, remove_entry, FOLDER_LEVELS, FTW_DEPTH | FTW_PHYS);
}

/* Makes the subfolder that `name` may start with. A failure shows when the file is put there. */
static const char *make_way(arena *a, const char *folder, const char *name)
{
    const char *path = path_join(a, folder, name);
    if (strchr(name, '/'))
        mkdir(path_folder(a, path), ACCESSPERMS);
    return path;
}

static qrt_status create_staging(arena *a, staged_output *s, qrt_error *error)
{
    arena_defer(a, discard_staging, s);
    for (unsigned attempt = 0; !s->owns_staging; attempt++) {
        s->output.staging = arena_printf(a, "%s.%d-%u.tmp", s->target, (int)getpid(), attempt);
        s->owns_staging = mkdir(s->output.staging, ACCESSPERMS) == 0;
        if (!s->owns_staging && errno != EEXIST)
            return fail_errno(s->output.path, "write", error);
    }
    return QRT_OK;
}

/* An existing path with its links resolved; any other without its final slashes. */
static const char *resolve(arena *a, const char *path)
{
    char resolved[PATH_MAX];
    if (realpath(path, resolved))
        return arena_printf(a, "%s", resolved);
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/')
        length--;
    return arena_text(a, path, length);
}

static bool is_inside(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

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

/* A link to a folder is not one. */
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
    json_t *files = json_keep(a, json_array());
    for (size_t i = 0; i < names.count; i++)
        if (json_array_append_new(files, json_string(names.items[i])) != 0)
            out_of_memory();
    json_t *marker =
        json_keep(a, json_pack("{si sO}", "format_version", FORMAT_VERSION, "files", files));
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
        if (listed && (as_subfolder ? is_inside(listed, name) : strcmp(listed, name) == 0))
            return true;
    }
    return strcmp(name, MARKER_NAME) == 0;
}

typedef struct earlier_content {
    entry_names written, added; /* by qrt, and by the user */
    entry_names subfolders;     /* qrt's, whose entries are among those */
} earlier_content;

/* Fails unless the folder at the target is empty or qrt's, and all that the user added can stay. */
static qrt_status read_earlier(arena *a, const staged_output *s, earlier_content *content,
                               qrt_error *error)
{
    const char *path = s->output.path;
    entry_names names;
    config_file marker;
    int64_t version = 0;
    *content = (earlier_content){0};
    TRY(folder_list(a, s->target, &names, error));
    if (config_read(a, s->target, MARKER_NAME, &marker, NULL) == QRT_OK)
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
        const char *staged = path_join(a, s->output.staging, name);
        if (is_listed(files, name, false) && !folder_exists(path_join(a, s->target, name))) {
            LIST_PUSH(a, content->written, name);
        } else if (!strchr(name, '/') && is_subfolder(a, s->target, name) && !file_exists(staged) &&
                   (is_listed(files, name, true) || folder_exists(staged))) {
            LIST_PUSH(a, content->subfolders, name);
            TRY(list_subfolder(a, s->target, name, &names, error));
        } else if (file_exists(staged) || folder_exists(staged)) {
            return FAIL(error, QRT_INVALID, "%s: qrt did not write %s, and will not replace it",
                        path, name);
        } else {
            LIST_PUSH(a, content->added, name);
        }
    }
    return QRT_OK;
}

/* ---- Opening ---- */

static qrt_status check_not_input(const staged_output *s, const char *path, qrt_error *error)
{
    for (size_t i = 0; i < s->inputs.count; i++)
        if (same_file(path, s->inputs.items[i]))
            return FAIL(error, QRT_INVALID, "%s: the output would replace its own input",
                        s->output.path);
    return QRT_OK;
}

/* A model's folder is read from model.onnx or onnx/model.onnx, if there is one, before all else. */
static qrt_status check_not_hiding(arena *a, const staged_output *s, const char *model_folder,
                                   qrt_error *error)
{
    const char *file = s->output.is_folder ? path_join(a, s->target, GRAPH_NAME) : s->target;
    const char *holder = path_folder(a, file);
    bool found_first =
        same_file(holder, model_folder) ||
        (strcmp(basename(holder), "onnx") == 0 && same_file(path_folder(a, holder), model_folder));
    if (found_first && strcmp(basename(file), GRAPH_NAME) == 0)
        return FAIL(error, QRT_INVALID,
                    "%s: the output would replace its own input as the model of %s", s->output.path,
                    model_folder);
    return QRT_OK;
}

static qrt_status check_existing_folder(arena *a, const staged_output *s, qrt_error *error)
{
    const char *path = s->output.path;
    for (size_t i = 0; i < s->inputs.count; i++) {
        const char *input = s->inputs.items[i];
        if (is_inside(resolve(a, input), s->target) ||
            is_inside(resolve(a, path_folder(a, input)), s->target))
            return FAIL(error, QRT_INVALID, "%s: the output would replace its own input, %s", path,
                        input);
    }
    if (same_file(s->target, "."))
        return FAIL(error, QRT_INVALID, "%s: the current folder cannot be replaced; name a new one",
                    path);
    struct stat own, parent;
    if (stat(s->target, &own) == 0 && stat(path_folder(a, s->target), &parent) == 0 &&
        own.st_dev != parent.st_dev)
        return FAIL(error, QRT_INVALID,
                    "%s: a mount point cannot be replaced; name a folder inside it", path);
    return QRT_OK;
}

static qrt_status check_target(arena *a, const staged_output *s, qrt_error *error)
{
    const char *path = s->output.path;
    struct stat info;
    if (!*path)
        return FAIL(error, QRT_INVALID, "the output has no name");
    if (path_has_suffix(path, ".xml"))
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: the output format is ONNX; name an .onnx file or a folder", path);
    if (lstat(s->target, &info) != 0)
        return QRT_OK;
    TRY(check_not_input(s, s->target, error));
    if (s->output.is_folder ? !S_ISDIR(info.st_mode) : !S_ISREG(info.st_mode))
        return FAIL(error, QRT_INVALID, "%s: exists, and is not a %s", path,
                    s->output.is_folder ? "folder; the name of a file must end in .onnx" : "file");
    return s->output.is_folder ? check_existing_folder(a, s, error) : QRT_OK;
}

/* Does nothing if `folder` is NULL or lacks the file. */
static qrt_status copy_if_present(arena *a, const char *folder, const char *name,
                                  const char *staging, qrt_error *error)
{
    if (!folder || !file_exists(path_join(a, folder, name)))
        return QRT_OK;
    bytes content;
    output_file *file;
    TRY(file_map(a, path_join(a, folder, name), &content, error));
    TRY(output_file_open(a, make_way(a, staging, name), &file, error));
    fwrite(content.data, 1, content.size, file->stream);
    return output_file_commit(file, error);
}

static qrt_status copy_companions(arena *a, const char *model_folder, const char *tokenizer_folder,
                                  const char *staging, qrt_error *error)
{
    const char *configured = config_folder(a, model_folder, tokenizer_folder);
    TRY(copy_if_present(a, configured, "config.json", staging, error));
    TRY(copy_if_present(a, configured, "generation_config.json", staging, error));
    TRY(copy_if_present(a, model_folder ? model_folder : tokenizer_folder, PREPROCESSOR_FILE,
                        staging, error));
    const char *folder = tokenizer_folder ? tokenizer_folder : model_folder;
    for (const char *const *name = tokenizer_files; *name; name++)
        TRY(copy_if_present(a, folder, *name, staging, error));
    entry_names names;
    folder = modules_folder(a, model_folder, tokenizer_folder);
    TRY(modules_list_files(a, folder, &names, error));
    for (size_t i = 0; i < names.count; i++)
        TRY(copy_if_present(a, folder, names.items[i], staging, error));
    return QRT_OK;
}

static qrt_status stage_folder(arena *a, staged_output *s, const char *model_folder,
                               const char *tokenizer_folder, qrt_error *error)
{
    s->output.model_path = s->output.staging;
    s->output.onnx_path = path_join(a, s->output.staging, GRAPH_NAME);
    arena *scratch = arena_create(a);
    earlier_content earlier;
    qrt_status status =
        copy_companions(scratch, model_folder, tokenizer_folder, s->output.staging, error);
    if (status == QRT_OK && folder_exists(s->target))
        status = read_earlier(scratch, s, &earlier, error);
    arena_destroy(scratch);
    return status;
}

qrt_status model_output_open(arena *a, const char *path, const model *source,
                             const char *tokenizer_folder, model_output **output, qrt_error *error)
{
    staged_output *s = ARENA_NEW(a, staged_output, 1);
    s->output.path = arena_printf(a, "%s", path);
    s->output.is_folder = !path_has_suffix(path, ".onnx");
    s->target = resolve(a, path);
    for (size_t i = 0; i < source->files.count; i++)
        LIST_PUSH(a, s->inputs, arena_printf(a, "%s", source->files.items[i]));
    if (tokenizer_folder && !folder_exists(tokenizer_folder))
        return FAIL(error, QRT_NOT_FOUND, "%s: no such tokenizer folder", tokenizer_folder);
    if (tokenizer_folder)
        LIST_PUSH(a, s->inputs, path_join(a, tokenizer_folder, "."));
    TRY(check_target(a, s, error));
    if (!s->output.is_folder && source->graph && graph_is_seq2seq(source->graph))
        return FAIL(error, QRT_INVALID,
                    "%s: an encoder and a decoder are saved as several files; name a folder", path);
    TRY(check_not_hiding(a, s, source->folder, error));
    TRY(create_staging(a, s, error));

    *output = &s->output;
    if (s->output.is_folder)
        return stage_folder(a, s, source->folder, tokenizer_folder, error);
    s->output.onnx_path = path_join(a, s->output.staging, basename(s->target));
    s->output.model_path = s->output.onnx_path;
    return QRT_OK;
}

qrt_status model_output_write(const model_output *output, const graph *g, qrt_error *error)
{
    if (graph_is_seq2seq(g))
        return model_write_seq2seq(g, output->staging, error);
    return onnx_write(g, output->onnx_path, error);
}

/* ---- Committing ---- */

/* The graph goes last, so that it never refers to external data that is still to come. */
static qrt_status commit_file(arena *a, const staged_output *s, qrt_error *error)
{
    entry_names names;
    TRY(folder_list(a, s->output.staging, &names, error));
    for (size_t i = 0; i < names.count; i++) {
        const char *from = path_join(a, s->output.staging, names.items[i]);
        const char *to = path_join(a, path_folder(a, s->target), names.items[i]);
        TRY(check_not_input(s, to, error));
        if (strcmp(from, s->output.onnx_path) != 0 && rename(from, to) != 0)
            return fail_errno(to, "write", error);
    }
    return rename(s->output.onnx_path, s->target) == 0 ? QRT_OK
                                                       : fail_errno(s->output.path, "write", error);
}

/* Returns where the earlier folder now is, or NULL with errno set and nothing changed. */
static const char *swap_in(arena *a, const staged_output *s)
{
    const char *staging = s->output.staging;
    const char *aside = arena_printf(a, "%s.old", staging);
    if (renameat2(AT_FDCWD, staging, AT_FDCWD, s->target, RENAME_EXCHANGE) == 0)
        return staging;
    /* NFS and some other file systems cannot exchange. */
    if ((errno != EINVAL && errno != ENOSYS) || rename(s->target, aside) != 0)
        return NULL;
    if (rename(staging, s->target) == 0)
        return aside;
    int cause = errno;
    rename(aside, s->target);
    errno = cause;
    return NULL;
}

static qrt_status replace_folder(arena *a, staged_output *s, qrt_error *error)
{
    earlier_content earlier;
    TRY(read_earlier(a, s, &earlier, error));
    struct stat info;
    if (stat(s->target, &info) == 0)
        chmod(s->output.staging, (info.st_mode & ALLPERMS) | S_IRWXU);
    const char *old = swap_in(a, s);
    if (!old)
        return fail_errno(s->output.path, "replace the folder", error);
    s->owns_staging = false;
    for (size_t i = 0; i < earlier.added.count; i++) {
        const char *name = earlier.added.items[i];
        rename(path_join(a, old, name), make_way(a, s->target, name));
    }
    for (size_t i = 0; i < earlier.written.count; i++)
        unlink(path_join(a, old, earlier.written.items[i]));
    for (size_t i = 0; i < earlier.subfolders.count; i++)
        rmdir(path_join(a, old, earlier.subfolders.items[i]));
    if (rmdir(old) != 0)
        log_warning("some of what was in %s could not be moved, and is in %s", s->output.path, old);
    return QRT_OK;
}

qrt_status model_output_commit(arena *a, model_output *output, qrt_error *error)
{
    staged_output *s = (staged_output *)output;
    if (!output->is_folder)
        return commit_file(a, s, error);
    TRY(write_marker(a, output->staging, error));
    if (folder_exists(s->target))
        return replace_folder(a, s, error);
    if (rename(output->staging, s->target) != 0)
        return fail_errno(output->path, "write", error);
    s->owns_staging = false;
    return QRT_OK;
}
