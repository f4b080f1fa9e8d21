/* The files that describe a model, in Hugging Face's layout: its config.json, tokenizer and other
 * settings. They are in a folder on disk, or packed into an ONNX file that qrt wrote. So read them
 * through these calls, and never by their paths. */
#ifndef QRT_FORMATS_MODEL_FOLDER_H
#define QRT_FORMATS_MODEL_FOLDER_H

#include "core/base/file.h"
#include "core/formats/config.h"

#define CONFIG_FILE "config.json"

/* Each function accepts a NULL folder, which has no files. */
typedef struct model_folder model_folder;

/* Reads no file yet. Returns NULL if `path` is NULL. */
model_folder *model_folder_at(arena *a, const char *path);

/* An empty folder in memory, for the files that are packed into the model at `path`. */
model_folder *model_folder_packed(arena *a, const char *path);

/* Adds a file to such a folder, borrowing both arguments. */
void model_folder_add(model_folder *f, const char *name, bytes content);

/* Makes a folder on disk stand for its subfolder. A file that is not there is still looked for in
 * the folder itself. */
void model_folder_enter(model_folder *f, const char *subfolder);

const char *model_folder_path(const model_folder *f);
bool model_folder_is_on_disk(const model_folder *f);

/* True on the first call only, so that a message about the folder is given once. */
bool model_folder_first_use(model_folder *f);

/* A `name` is "FILE" or "SUBFOLDER/FILE". */
bool model_folder_has(const model_folder *f, const char *name);

/* What messages call the file: its path, if the folder is on disk. */
const char *model_folder_place(arena *a, const model_folder *f, const char *name);

/* As file_load, file_read_text and json_read_file. A missing file is an error. */
qrt_status model_folder_bytes(arena *a, const model_folder *f, const char *name, bytes *content,
                              qrt_error *error);
qrt_status model_folder_text(arena *a, const model_folder *f, const char *name, size_t max_bytes,
                             char **text, size_t *size, qrt_error *error);
qrt_status model_folder_json(arena *a, const model_folder *f, const char *name, json_t **root,
                             qrt_error *error);

/* Reads a file that holds a JSON object. If it is missing, `file->root` is NULL. */
qrt_status model_folder_settings(arena *a, const model_folder *f, const char *name,
                                 config_file *file, qrt_error *error);

/* From now on, each file with "config" in its name is read as if it lacked these keys, at its top
 * level and in the objects below. Borrows `keys`, which is NULL or NULL-terminated. */
void model_folder_ignore(model_folder *f, const char *const *keys);

/* Parses config.json on the first call and keeps it, so it is not thread-safe. A model that runs
 * on tensors alone never needs the file, and so opens even if the file is damaged. */
qrt_status model_folder_config(model_folder *f, config_file *config, qrt_error *error);

/* The position id of a text's first token. */
qrt_status model_first_position(const config_file *config, size_t *position, qrt_error *error);

/* Whether transformers' `pooler_output` for this model is just the first token's vector. */
bool model_pools_first_token(const config_file *config);

#endif
