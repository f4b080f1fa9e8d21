/* The files that describe a model come from its own folder, or from a second folder that the user
 * names for the tokenizer. That second folder also supplies what the model's own lacks. */
#ifndef QRT_TASKS_FOLDERS_H
#define QRT_TASKS_FOLDERS_H

#include "core/formats/model_folder.h"

/* Each is NULL if there is no such folder. */
typedef struct task_folders {
    model_folder *config; /* config.json and generation_config.json */
    model_folder *tokenizer;
    model_folder *images;  /* preprocessor_config.json */
    model_folder *modules; /* sentence-transformers' files */
} task_folders;

/* Either may be NULL. */
task_folders task_folders_of(model_folder *model, model_folder *tokenizer);

#endif
