/* The files in which sentence-transformers describes a model. Each `folder` may be NULL, which is
 * like one that has none of them. */
#ifndef QRT_FORMATS_SENTENCE_MODULES_H
#define QRT_FORMATS_SENTENCE_MODULES_H

#include "core/base/folder.h"
#include "core/formats/model_folder.h"
#include "core/formats/sentence/pooling.h"

bool folder_has_modules(const model_folder *folder);

/* With no such files, the pooling is the mean. */
qrt_status modules_read_pooling(arena *a, const model_folder *folder, size_t token_width,
                                pooling *result, qrt_error *error);

/* Appends the folder's modules to an encoder, in place of any that qrt saved in it. The weights
 * belong to `a`. Adds nothing if the exporter has added POOLED_NAME, or if the graph's inputs
 * cannot say which tokens to pool. Nor does it if the modules are damaged or unsupported, since the
 * model can still run on tensors. */
void modules_add_to_graph(arena *a, const model_folder *folder, graph *g);

/* What is done to a text before the model. */
typedef struct sentence_settings {
    size_t max_length; /* in tokens, or 0 */
    bool lower_case;
    const char *prefix; /* the default prompt, or NULL */
} sentence_settings;

qrt_status modules_read_settings(arena *a, const model_folder *folder, sentence_settings *result,
                                 qrt_error *error);

/* The files that these functions may read, whether they exist or not, as "NAME" or
 * "SUBFOLDER/NAME". */
qrt_status modules_list_files(arena *a, const model_folder *folder, entry_names *names,
                              qrt_error *error);

#endif
