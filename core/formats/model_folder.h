/* A model's folder, in Hugging Face's layout, and what its config.json says about the model. */
#ifndef QRT_FORMATS_MODEL_FOLDER_H
#define QRT_FORMATS_MODEL_FOLDER_H

#include "core/formats/config.h"

#define CONFIG_FILE "config.json"

/* Each function accepts a NULL folder, which stands for a model that is a bare file. */
typedef struct model_folder model_folder;

/* Reads no file yet. Returns NULL if `path` is NULL. */
model_folder *model_folder_at(arena *a, const char *path);

const char *model_folder_path(const model_folder *f);
bool model_folder_has(const model_folder *f, const char *name);

/* Parses config.json on the first call and keeps it, so it is not thread-safe. A model that runs
 * on tensors alone never needs the file, and so opens even if the file is damaged. */
qrt_status model_folder_config(model_folder *f, config_file *config, qrt_error *error);

/* The position id of a text's first token. */
qrt_status model_first_position(const config_file *config, size_t *position, qrt_error *error);

/* Whether transformers' `pooler_output` for this model is just the first token's vector. */
bool model_pools_first_token(const config_file *config);

#endif
