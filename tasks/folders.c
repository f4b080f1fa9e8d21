#include "tasks/folders.h"

#include "core/formats/sentence/modules.h"

static bool has_config(const model_folder *f)
{
    return model_folder_has(f, CONFIG_FILE);
}

task_folders task_folders_of(model_folder *model, model_folder *tokenizer)
{
    return (task_folders){
        .config = has_config(tokenizer) && !has_config(model) ? tokenizer : model,
        .tokenizer = tokenizer ? tokenizer : model,
        .images = model ? model : tokenizer,
        .modules = folder_has_modules(tokenizer) && !folder_has_modules(model) ? tokenizer : model};
}
