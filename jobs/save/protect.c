#include "jobs/save/protect.h"

#include "core/base/file.h"
#include "core/formats/sentence/modules.h"
#include "jobs/options/task.h"
#include "tasks/folders.h"

static bool is_input(const arguments *args, const option *output, const model *m)
{
    const char *path = option_text(args, output);
    for (size_t i = 0; i < args->given.count; i++) {
        const argument *given = &args->given.items[i];
        if (given->option != output && given->option->kind == OPTION_NAME &&
            same_file(path, given->text))
            return true;
    }
    for (size_t i = 0; i < m->files.count; i++)
        if (same_file(path, m->files.items[i]))
            return true;
    arena *a = args->arena;
    model_folder *given = modules_folder_around(a, option_text(args, &tokenizer_option));
    settings_files files;
    task_folders_list(a, task_folders_of(a, m, given), &files, NULL);
    for (size_t i = 0; i < files.count; i++)
        if (files.items[i].folder &&
            same_file(path, model_folder_place(a, files.items[i].folder, files.items[i].name)))
            return true;
    return false;
}

qrt_status protect_inputs(const arguments *args, const option *output, const model *m,
                          qrt_error *error)
{
    const char *path = option_text(args, output);
    if (is_input(args, output, m))
        return FAIL(error, QRT_INVALID, "%s: is an input of this command; write to another name",
                    path);
    if (same_file(path, "/dev/stdin") || same_file(path, "/dev/stdout") ||
        same_file(path, "/dev/stderr"))
        return FAIL(error, QRT_INVALID,
                    "%s: is a standard stream of this command, and %s needs a file of its own",
                    path, option_mention(args->arena, output));
    return QRT_OK;
}
