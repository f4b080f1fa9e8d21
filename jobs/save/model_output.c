#include "jobs/save/model_output.h"

#include "core/base/file.h"
#include "core/base/folder.h"
#include "core/formats/onnx/onnx.h"
#include "core/formats/packed_files.h"
#include "jobs/save/output_folder.h"
#include "jobs/save/protect.h"
#include "tasks/folders.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define GRAPH_NAME "model.onnx"

typedef struct staged_output {
    model_output output;
    arena *arena;
    const char *target;          /* `path`, with the links of an existing one resolved */
    entry_names inputs;          /* the files that must not be replaced */
    LIST(graph_property) packed; /* the source's settings files, if the output is a file */
    staging place;               /* of output.staging */
} staged_output;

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

/* ---- Staging ---- */

static void discard_staging(void *resource)
{
    const staging *place = resource;
    if (!place->path)
        return;
    if (staging_is_intact(place))
        folder_remove(place->path);
    close(place->descriptor);
}

static qrt_status create_staging(arena *a, staged_output *s, qrt_error *error)
{
    arena_defer(a, discard_staging, &s->place);
    if (!staging_create_folder(a, s->target, output_folder_remove_leftover, &s->place))
        return FAIL_ERRNO(error, s->output.path, "write");
    s->output.staging = s->place.path;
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

/* In a folder with no checkpoint that qrt reads, model.onnx or onnx/model.onnx comes first. */
static qrt_status check_not_hiding(arena *a, const staged_output *s, const char *source,
                                   qrt_error *error)
{
    const char *file = s->output.is_folder ? path_join(a, s->target, GRAPH_NAME) : s->target;
    const char *holder = path_folder(a, file);
    bool found_first = same_file(holder, source) || (strcmp(basename(holder), "onnx") == 0 &&
                                                     same_file(path_folder(a, holder), source));
    if (found_first && strcmp(basename(file), GRAPH_NAME) == 0)
        return FAIL(error, QRT_INVALID,
                    "%s: the output would replace its own input as the model of %s", s->output.path,
                    source);
    return QRT_OK;
}

static qrt_status check_existing_folder(arena *a, const staged_output *s, qrt_error *error)
{
    const char *path = s->output.path;
    for (size_t i = 0; i < s->inputs.count; i++) {
        const char *input = s->inputs.items[i];
        if (path_is_inside(resolve(a, input), s->target) ||
            path_is_inside(resolve(a, path_folder(a, input)), s->target))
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

static qrt_status copy_file(arena *a, const char *path, bytes content, qrt_error *error)
{
    output_file *file;
    folder_make_for(arena_printf(a, "%s", path), ACCESSPERMS);
    TRY(output_file_open(a, path, &file, error));
    fwrite(content.data, 1, content.size, file->stream);
    return output_file_commit(file, error);
}

/* Copies the settings files into a folder, or packs them for a file. */
static qrt_status carry_settings(arena *a, arena *scratch, staged_output *s, task_folders from,
                                 qrt_error *error)
{
    settings_files files;
    TRY(task_folders_list(scratch, from, &files, error));
    for (size_t i = 0; i < files.count; i++) {
        const settings_file *file = &files.items[i];
        const char *name = file->saved_name;
        bytes content = {(const uint8_t *)"{}", strlen("{}")};
        if (file->folder)
            TRY(model_folder_bytes(scratch, file->folder, file->name, &content, error));
        if (s->output.is_folder)
            TRY(copy_file(scratch, path_join(scratch, s->output.staging, name), content, error));
        else
            LIST_PUSH(a, s->packed, packed_file(a, name, content));
    }
    return QRT_OK;
}

static qrt_status stage(arena *a, staged_output *s, task_folders from, qrt_error *error)
{
    model_output *o = &s->output;
    o->onnx_path = path_join(a, o->staging, o->is_folder ? GRAPH_NAME : basename(s->target));
    o->model_path = o->is_folder ? o->staging : o->onnx_path;
    arena *scratch = arena_create(a);
    qrt_status status = carry_settings(a, scratch, s, from, error);
    if (status == QRT_OK && o->is_folder && folder_exists(s->target))
        status = output_folder_check(scratch, o->staging, s->target, o->path, error);
    arena_destroy(scratch);
    return status;
}

qrt_status model_output_open(arena *a, const char *path, const model *source,
                             model_folder *tokenizer_folder, model_output **output,
                             qrt_error *error)
{
    staged_output *s = ARENA_NEW(a, staged_output, 1);
    s->arena = a;
    s->output.path = arena_printf(a, "%s", path);
    s->output.is_folder = !path_has_suffix(path, ".onnx");
    s->output.has_parts = source->generates;
    s->target = resolve(a, path);
    for (size_t i = 0; i < source->files.count; i++)
        LIST_PUSH(a, s->inputs, arena_printf(a, "%s", source->files.items[i]));
    const char *tokenizer_path = model_folder_path(tokenizer_folder);
    if (tokenizer_path && !folder_exists(tokenizer_path))
        return FAIL(error, QRT_NOT_FOUND, "%s: no such tokenizer folder", tokenizer_path);
    if (tokenizer_path)
        LIST_PUSH(a, s->inputs, path_join(a, tokenizer_path, "."));
    TRY(check_target(a, s, error));
    if (!s->output.is_folder && source->generates)
        return FAIL(error, QRT_INVALID,
                    "%s: an encoder and a decoder are saved as several files; name a folder", path);
    if (!source->is_checkpoint)
        TRY(check_not_hiding(a, s, model_folder_path(source->folder), error));
    TRY(create_staging(a, s, error));

    *output = &s->output;
    return stage(a, s, task_folders_of(a, source, tokenizer_folder), error);
}

qrt_status model_output_write(const model_output *output, const graph *g, qrt_error *error)
{
    if (output->has_parts)
        return model_write_seq2seq(g, output->staging, error);
    const staged_output *s = (const staged_output *)output;
    graph with_files = *g;
    with_files.properties.items = NULL;
    with_files.properties.count = with_files.properties.capacity = 0;
    for (size_t i = 0; i < g->properties.count; i++)
        LIST_PUSH(s->arena, with_files.properties, g->properties.items[i]);
    for (size_t i = 0; i < s->packed.count; i++)
        LIST_PUSH(s->arena, with_files.properties, s->packed.items[i]);
    return onnx_write(&with_files, output->onnx_path, error);
}

/* ---- Committing ---- */

static qrt_status commit_file(arena *a, const staged_output *s, qrt_error *error)
{
    if (file_exists(arena_printf(a, "%s" EXTERNAL_DATA_SUFFIX, s->output.onnx_path)))
        TRY(check_not_input(s, arena_printf(a, "%s" EXTERNAL_DATA_SUFFIX, s->target), error));
    return onnx_replace(a, s->output.onnx_path, s->target, error);
}

qrt_status model_output_commit(arena *a, model_output *output, qrt_error *error)
{
    const staged_output *s = (const staged_output *)output;
    if (!staging_is_intact(&s->place))
        return FAIL(error, QRT_IO, "%s: cannot write: %s was removed meanwhile", output->path,
                    output->staging);
    if (!output->is_folder)
        return commit_file(a, s, error);
    return output_folder_commit(a, output->staging, s->target, output->path, error);
}
