/* Where `-o OUT` goes: an .onnx file, or a folder that is a model again. Either is put together in
 * a staging folder beside OUT, which the arena removes, and appears whole or not at all. */
#ifndef QRT_JOBS_SAVE_MODEL_OUTPUT_H
#define QRT_JOBS_SAVE_MODEL_OUTPUT_H

#include "core/formats/model.h"

typedef struct model_output {
    const char *onnx_path;  /* where the caller writes the graph */
    const char *model_path; /* what model_read takes to load the result before it is committed */
    const char *path, *staging;
    bool is_folder;
    bool has_parts; /* the graph is saved as an encoder and a decoder */
} model_output;

/* Call before any long work. Refuses an .xml name, the source's own files, and a folder that is
 * neither empty nor written by qrt. The output gets the source's settings files, as task_folders_of
 * finds them: copied into a folder, or packed into a file. `tokenizer_folder` may be NULL. */
qrt_status model_output_open(arena *a, const char *path, const model *source,
                             model_folder *tokenizer_folder, model_output **output,
                             qrt_error *error);

/* Writes the graph, as one file or as the several of an encoder and a decoder. */
qrt_status model_output_write(const model_output *output, const graph *g, qrt_error *error);

/* Puts the result in place. Files that a user added to an earlier result are kept. */
qrt_status model_output_commit(arena *a, model_output *output, qrt_error *error);

#endif
