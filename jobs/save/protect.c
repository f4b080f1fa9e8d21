#include "jobs/save/protect.h"

#include "core/base/file.h"
#include "jobs/options/task.h"
#include "tasks/generate/settings.h"

static bool is_config_or_tokenizer_file(arena *a, const char *path, const char *folder)
{
    if (!folder)
        return false;
    for (const char *const *name = tokenizer_files; *name; name++)
        if (same_file(path, path_join(a, folder, *name)))
            return true;
    return same_file(path, path_join(a, folder, CONFIG_FILE)) ||
           same_file(path, path_join(a, folder, GENERATION_CONFIG_FILE));
}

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
    return is_config_or_tokenizer_file(args->arena, path, model_folder_path(m->folder)) ||
           is_config_or_tokenizer_file(args->arena, path, option_text(args, &tokenizer_option));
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
