/* Which folder supplies each kind of a model's settings. The model's own folder and packed files
 * come first, then the folder that the user names for the tokenizer, and then the rest of the
 * model's `elsewhere`. For the tokenizer itself, the user's folder comes first. */
#ifndef QRT_TASKS_FOLDERS_H
#define QRT_TASKS_FOLDERS_H

#include "core/formats/model.h"

/* Each is NULL if there is no such folder. */
typedef struct task_folders {
    model_folder *config; /* config.json and generation_config.json */
    model_folder *tokenizer;
    model_folder *images;  /* preprocessor_config.json, or timm's config.json */
    model_folder *modules; /* sentence-transformers' files */
} task_folders;

/* `given` may be NULL. */
task_folders task_folders_of(arena *a, const model *m, model_folder *given);

/* As task_folders_of, for a task that is about to read them. Checks that `given` exists, applies
 * model_folder_ignore, and tells the user of a folder that they did not name. */
qrt_status task_folders_open(arena *a, const model *m, model_folder *given,
                             const char *const *ignored_keys, task_folders *folders,
                             qrt_error *error);

typedef struct settings_file {
    const model_folder *folder; /* NULL for a file that is saved as an empty JSON object */
    const char *name, *saved_name;
} settings_file;

typedef LIST(settings_file) settings_files;

/* The files in these folders that a task may read. After a failure, `files` lacks only those of
 * sentence-transformers' modules. */
qrt_status task_folders_list(arena *a, task_folders folders, settings_files *files,
                             qrt_error *error);

#endif
